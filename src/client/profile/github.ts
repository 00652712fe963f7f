import { TangleError } from "../../base/errors.ts";
import { LIMITS } from "../../base/names.ts";
import type { Ref } from "../../formats/profile/schema.ts";
import { readUserStream } from "../../formats/user-file.ts";
import { download } from "./download.ts";
import { type FileSource, type Opened, openText } from "./file-source.ts";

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
  const refuse = (cause: string): TangleError => new TangleError("SOURCE_INVALID", `Cannot fetch ${label}`, { cause });
  if (!/^[\w.-]+\/[\w.-]+$/.test(repository)) throw refuse("it needs a repository, written as owner/repo");
  // The token would otherwise go to whichever route of the API the path led to.
  if (/^\.+\/|\/\.+$/.test(repository) || segments.includes("..")) throw refuse("it leads outside the repository");
  const api = (process.env.GITHUB_API_URL || "https://api.github.com").replace(/\/+$/, "");
  const url = URL.parse([`${api}/repos/${repository}/contents`, ...segments.map(encodeURIComponent)].join("/"));
  if (!url) throw refuse("GITHUB_API_URL is not a URL");
  if (ref) url.searchParams.set("ref", ref);
  return url;
}

function parseReply(text: string, label: string): Content | Content[] {
  try {
    return JSON.parse(text) ?? {};
  } catch {
    throw new TangleError("UNAVAILABLE", `Cannot fetch ${label}`, { cause: "the answer is not GitHub's API" });
  }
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
    const reply = parseReply(await download(url, { ...options, accept: "application/vnd.github+json" }), label);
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
