// Reading a profile, and the files that it names, from this machine, a URL or GitHub.

import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { type ErrorCode, messageOf, TangleError } from "../../base/errors.ts";
import { LIMITS } from "../../base/names.ts";
import { tryRead } from "../../base/try-read.ts";
import { parseProfile } from "../../formats/profile/check.ts";
import type { AgentProfile, Ref } from "../../formats/profile/schema.ts";
import { NotText, readUserStream, readUserText, resolveUserPath } from "../../formats/user-file.ts";

const TIMEOUT_MS = 30_000;
const MAX_REDIRECTS = 5;

interface Download {
  /** What errors call it. */
  name: string;
  signal: AbortSignal;
  accept?: string;
  /** Sent to the first URL's origin and to no other. */
  token?: string;
  /** The next step after an answer with this status. */
  adviseOn?(status: number): string | undefined;
}

const cannotFetch = (code: ErrorCode, name: string, cause: string): TangleError =>
  new TangleError(code, `Cannot fetch ${name}`, { cause });

async function follow(first: URL, { name, accept = "*/*", token }: Download, signal: AbortSignal): Promise<Response> {
  let url = first;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    if (url.protocol !== "https:") throw cannotFetch("SOURCE_INVALID", name, `${url.origin} is not https`);
    const headers = { accept, ...(token && url.origin === first.origin && { authorization: `Bearer ${token}` }) };
    const response = await fetch(url, { headers, signal, redirect: "manual" });
    const location = response.status >= 300 && response.status < 400 && response.headers.get("location");
    if (!location) return response;
    await response.body?.cancel();
    url = new URL(location, url);
  }
  throw cannotFetch("SOURCE_INVALID", name, "it redirects too many times");
}

function refusal({ status, headers }: Response, { name, adviseOn }: Download): TangleError {
  const isRateLimit = status === 429 || (status === 403 && headers.get("x-ratelimit-remaining") === "0");
  const code = isRateLimit ? "QUOTA_EXCEEDED" : status >= 500 ? "UNAVAILABLE" : "SOURCE_INVALID";
  const cause = isRateLimit ? "the rate limit is used up" : status === 404 ? "it was not found" : undefined;
  const nextStep = adviseOn?.(isRateLimit ? 429 : status);
  return new TangleError(code, `Cannot fetch ${name}`, { status, cause, nextStep });
}

/** The text at an https URL, within the limits on size and time. */
async function download(url: URL, options: Download): Promise<string> {
  const timeout = AbortSignal.timeout(TIMEOUT_MS);
  try {
    const response = await follow(url, options, AbortSignal.any([options.signal, timeout]));
    if (!response.ok) throw refusal(response, options);
    return await readUserStream(response.body ?? new Blob().stream(), options.name, LIMITS.profileBytes);
  } catch (thrown) {
    options.signal.throwIfAborted();
    if (thrown instanceof TangleError) throw thrown;
    const cause = timeout.aborted ? `it took more than ${TIMEOUT_MS / 1000} seconds` : messageOf(thrown);
    throw cannotFetch("NETWORK_ERROR", options.name, cause);
  }
}

/** A file or folder, on this machine or on GitHub. */
export interface FileSource {
  /** What errors call it. */
  label: string;
  /** Its whole path, with forward slashes. */
  path: string;
  open(): Promise<Opened>;
}

type Opened =
  | { kind: "file"; text: string }
  | { kind: "folder"; children: FileSource[] }
  /** `reason` completes "it is …". */
  | { kind: "unusable"; reason: string };

/** Runs a read that decodes text, and tells a binary file from a failure. */
async function openText(read: () => Promise<string>): Promise<Opened> {
  const text = await read().catch((thrown) => {
    if (!(thrown instanceof NotText)) throw thrown;
  });
  return text === undefined || text.includes("\0") ? { kind: "unusable", reason: "not text" } : { kind: "file", text };
}

export async function textOf(source: FileSource): Promise<string> {
  const opened = await source.open();
  if (opened.kind === "file") return opened.text;
  const cause = `it is ${opened.kind === "folder" ? "a folder" : opened.reason}`;
  throw new TangleError("FILE_INVALID", `Cannot read ${source.label}`, { cause });
}

const CLUTTER = new Set([".git", ".DS_Store", "__pycache__"]);

/** `above` holds the real paths of the folders that led here, outermost first. */
async function openLocal(path: string, above: string[]): Promise<Opened> {
  const [root] = above;
  const stats = existsSync(path) ? statSync(path) : undefined;
  const real = stats?.isDirectory() || (stats && root) ? realpathSync(path) : path;
  if (root) {
    if (!stats) return { kind: "unusable", reason: "a broken link" };
    if (above.includes(real)) return { kind: "unusable", reason: "a link that loops" };
    if (!real.startsWith(join(root, "/"))) return { kind: "unusable", reason: "a link that leads outside the folder" };
    if (!stats.isFile() && !stats.isDirectory()) return { kind: "unusable", reason: "not an ordinary file" };
  }
  if (!stats?.isDirectory()) return openText(() => readUserText(path, LIMITS.profileBytes));
  const names = readdirSync(path).filter((name) => !CLUTTER.has(name));
  return { kind: "folder", children: names.sort().map((name) => sourceAt(join(path, name), [...above, real])) };
}

function sourceAt(path: string, above: string[]): FileSource {
  return { label: path, path, open: () => openLocal(path, above) };
}

export const localSource = (typed: string): FileSource => sourceAt(resolveUserPath(typed), []);

export type GithubRef = Extract<Ref, { kind: "github" }>;

/** A reply of the contents API, or an item of one that lists a folder. */
interface Content {
  type: string;
  name: string;
  encoding?: string;
  content?: string;
}

export const isGithub = (source: string): boolean => source.startsWith("github:");

export function parseGithub(source: string): GithubRef {
  // An @ that begins a segment belongs to the path, as in packages/@scope.
  const [, repository, path = "", ref] = source.match(/^github:([\w.-]+\/[\w.-]+)(?:\/(.*?))?(?:(?<!\/)@(.+))?$/) ?? [];
  if (repository) return { kind: "github", repository, path, ref };
  throw new TangleError("USAGE", `${source} is not a GitHub source`, {
    nextStep: "Write github:<owner>/<repo>/<path>, with @<ref> for a branch, tag or commit.",
  });
}

function adviseOn(status: number): string | undefined {
  if (status === 401) return "Check GITHUB_TOKEN.";
  if (status === 429) return process.env.GITHUB_TOKEN ? "Try again later." : "Set GITHUB_TOKEN for a higher limit.";
  if (status < 500) return "Check the path and ref. A private repository needs a GITHUB_TOKEN that can read it.";
}

function contentsUrl(repository: string, segments: string[], ref: string | undefined, label: string): URL {
  const refuse = (cause: string): TangleError => cannotFetch("SOURCE_INVALID", label, cause);
  if (!/^[\w.-]+\/[\w.-]+$/.test(repository)) throw refuse("it needs a repository, written as owner/repo");
  // The token would otherwise go to whichever route of the API the path led to.
  if (/^\.+\/|\/\.+$/.test(repository) || segments.includes("..")) throw refuse("it leads outside the repository");
  const api = (process.env.GITHUB_API_URL || "https://api.github.com").replace(/\/+$/, "");
  const url = URL.parse([`${api}/repos/${repository}/contents`, ...segments.map(encodeURIComponent)].join("/"));
  if (!url) throw refuse("GITHUB_API_URL is not a URL");
  if (ref) url.searchParams.set("ref", ref);
  return url;
}

const NOT_A_FILE: Opened = { kind: "unusable", reason: "a link or a submodule" };

export function githubSource({ repository = "", path, ref }: GithubRef, signal: AbortSignal): FileSource {
  const segments = path.split("/").filter((segment) => segment !== "" && segment !== ".");
  const whole = [repository, ...segments].filter(Boolean).join("/");
  const label = `github:${whole}${ref ? `@${ref}` : ""}`;
  const childOf = ({ name, type }: Content): FileSource => {
    const child = githubSource({ kind: "github", repository, ref, path: `${path}/${name}` }, signal);
    return type === "file" || type === "dir" ? child : { ...child, open: async () => NOT_A_FILE };
  };
  async function open(): Promise<Opened> {
    const url = contentsUrl(repository, segments, ref, label);
    const options = { name: label, signal, adviseOn, token: process.env.GITHUB_TOKEN?.trim() };
    const text = await download(url, { ...options, accept: "application/vnd.github+json" });
    const reply = tryRead<Content | Content[]>(() => JSON.parse(text) ?? {});
    if (!reply) throw cannotFetch("UNAVAILABLE", label, "the answer is not GitHub's API");
    if (Array.isArray(reply)) return { kind: "folder", children: reply.map(childOf) };
    if (reply.type !== "file") return NOT_A_FILE;
    // Files over 1 MB come only when asked for raw.
    if (reply.encoding !== "base64")
      return openText(() => download(url, { ...options, accept: "application/vnd.github.raw+json" }));
    const bytes = new Blob([Buffer.from(reply.content ?? "", "base64")]);
    return openText(() => readUserStream(bytes.stream(), label, LIMITS.profileBytes));
  }
  return { label, path: whole, open };
}

/** Reads and checks the profile at a path, an https URL or a `github:` source. Its refs stay as written. */
export async function loadProfile(source: string, signal: AbortSignal): Promise<AgentProfile> {
  if (isGithub(source)) return parseProfile(await textOf(githubSource(parseGithub(source), signal)), source);
  if (source === "-")
    return parseProfile(await readUserStream(Bun.stdin.stream(), "stdin", LIMITS.profileBytes), "stdin");
  if (!/^[a-z]+:\/\//i.test(source)) {
    return parseProfile(await readUserText(resolveUserPath(source), LIMITS.profileBytes), source);
  }
  const url = URL.parse(source);
  if (url?.protocol !== "https:") {
    throw new TangleError("USAGE", "A profile's URL must be a valid https one", {
      nextStep: "Use https, or download the file and give its path.",
    });
  }
  // The rest of a URL may hold a login or a signature.
  const name = url.origin + url.pathname;
  return parseProfile(await download(url, { name, signal }), name);
}
