import { mkdir } from "node:fs/promises";
import { join, posix } from "node:path";
import { TangleError } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import { mayEncrypt, readFilterSettings } from "../git/filters.ts";
import { listTree, MODE } from "../git/objects.ts";
import { resolveCommit, withEnv } from "../git/repository.ts";
import { asLines, type Git, GitError, gitFields, ignoreGitError, runGit, tryGit } from "../git/run.ts";
import { namePaths } from "../tree/paths.ts";
import { removeTree } from "../tree/remove.ts";

/** How git may reach an address. */
export interface Access {
  url: string;
  caller: CallerEnv;
  /** Variables for git that take the place of the usual ones. */
  env?: Record<string, string>;
}

export interface CloneRequest {
  url: string;
  /** A branch, a tag, a commit, or a full name such as refs/pull/1/head. */
  ref?: string;
  depth?: number;
  /** The folders to check out, besides the files at the top. */
  sparse?: string[];
  /** Sent only to the host of `url`. */
  auth?: { token: string; origin?: string };
  /** An absolute path that is missing or an empty folder. */
  into: string;
  /** Asked of each submodule's address too, which the repository chooses. It may refuse. */
  accessTo(url: string): Promise<Access>;
  /** Git LFS picks its own addresses. */
  withLargeFiles?: boolean;
  signal?: AbortSignal;
}

const MAX_SUBMODULE_DEPTH = 5;

const CLONE_ENV = {
  GIT_ALLOW_PROTOCOL: "https:http:ssh:git:file",
  GIT_LFS_SKIP_SMUDGE: "1",
  GCM_INTERACTIVE: "never",
  SSH_ASKPASS_REQUIRE: "never",
};
/** The caller's environment also holds model keys, which git and its helpers have no use for. */
const GIT_NEEDS = /^(PATH|HOME|SSH_AUTH_SOCK|GIT_SS[HL]\w*|XDG_\w+|DBUS_\w+|SSL_CERT_FILE|\w+_proxy)$/i;

const isLocal = (url: string): boolean => url.startsWith("file:") || !/^[^/]+:/.test(url);

/** Clones with the user's own credentials, and never asks for any. Returns what it could not bring, as warnings. */
export async function cloneSource(request: CloneRequest, level = 0): Promise<string[]> {
  const auth = request.auth && { origin: URL.parse(request.url)?.origin, ...request.auth };
  const git = await cloneOne({ ...request, auth });
  if (request.sparse) await runGit(git, ["sparse-checkout", "set", "--cone", "--stdin"], asLines(request.sparse));
  const warnings = request.withLargeFiles ? await fetchLargeFiles(git) : [];
  for (const { path, url, commit } of level < MAX_SUBMODULE_DEPTH ? await submodulesOf(git, request.url) : []) {
    const into = join(request.into, path);
    try {
      // A repository from elsewhere must not be able to name one of the user's own.
      if (isLocal(url) && !isLocal(request.url))
        throw new TangleError("SOURCE_INVALID", "Its address is a folder on this machine");
      warnings.push(...(await cloneSource({ ...request, auth, url, ref: commit, into, sparse: undefined }, level + 1)));
    } catch (thrown) {
      request.signal?.throwIfAborted();
      await removeTree(into);
      await mkdir(into);
      warnings.push(`Submodule ${namePaths([path])} was not cloned. ${TangleError.from(thrown).summary}`);
    }
  }
  return warnings;
}

async function submodulesOf(git: Git, parentUrl: string): Promise<Record<"path" | "url" | "commit", string>[]> {
  const query = [
    "config",
    "-z",
    "--blob=HEAD:.gitmodules",
    "--get-regexp",
    String.raw`^submodule\..*\.(path|url|update)$`,
  ];
  const fields = (await gitFields(git, query).catch(ignoreGitError)) ?? [];
  const settings = new Map(fields.map((field) => field.split("\n", 2) as [string, string]));
  const tree = fields.length > 0 ? await listTree(git, "HEAD") : undefined;
  return [...settings].flatMap(([key, path]) => {
    const [url, version] = [settings.get(key.replace(/path$/, "url")), tree?.get(path)];
    if (!key.endsWith(".path") || !url || version?.mode !== MODE.submodule) return [];
    if (settings.get(key.replace(/path$/, "update")) === "none") return [];
    const [, host = "", folder = ""] = /^(\w+:\/\/[^/]*|[^/]+:)?(.*)$/s.exec(parentUrl) ?? [];
    return { path, commit: version.id, url: /^\.\.?\//.test(url) ? host + posix.join(folder, url) : url };
  });
}

async function fetchLargeFiles(git: Git): Promise<string[]> {
  const withPatterns = withEnv(git, { GIT_LITERAL_PATHSPECS: "0" });
  const uses = ["grep", "--quiet", "filter=lfs", "HEAD", "--", ".gitattributes", "*/.gitattributes"];
  if ((await tryGit(withPatterns, uses)) === undefined) return [];
  const filter = { clean: "git-lfs clean -- %f", smudge: "git-lfs smudge -- %f", process: "git-lfs filter-process" };
  for (const [key, value] of Object.entries(filter)) await runGit(git, ["config", `filter.lfs.${key}`, value]);
  try {
    await runGit(withPatterns, ["lfs", "pull"]);
    return [];
  } catch (thrown) {
    if (!(thrown instanceof GitError)) throw thrown;
    const cause = withoutSecrets(thrown.stderr.split("\n")[0] ?? "", "");
    return [`Git LFS files are only pointers in the sandbox, as \`git lfs pull\` failed: ${cause}`];
  }
}

/** In variables, so that the token is in no command line and no file. */
function tokenVariables({ url, auth }: CloneRequest, access: Access): Record<string, string> {
  if (!auth || URL.parse(url)?.origin !== auth.origin) return {};
  const at = Number(access.env?.GIT_CONFIG_COUNT ?? 0);
  const login = auth.token.includes(":") ? auth.token : `x-access-token:${auth.token}`;
  return {
    GIT_CONFIG_COUNT: `${at + 1}`,
    [`GIT_CONFIG_KEY_${at}`]: `http.${new URL(access.url).origin}/.extraHeader`,
    [`GIT_CONFIG_VALUE_${at}`]: `Authorization: Basic ${Buffer.from(login).toString("base64")}`,
  };
}

async function cloneOne(request: CloneRequest): Promise<Git> {
  const { url, ref, signal } = request;
  const refuse = (cause: string, nextStep: string): never => {
    const advice = { cause: withoutSecrets(cause, url), nextStep };
    throw new TangleError("SOURCE_INVALID", `Could not clone ${withoutSecrets(url, url)}`, advice);
  };
  if (/^-|^[\w+.-]+::|\p{C}/u.test(url)) refuse("It is not a repository's address.", "Use an https:// or ssh address.");
  if (ref !== undefined && !/^[^-+\s:*^~\p{C}][^\s:*^~\p{C}]*$/u.test(ref)) {
    refuse(`${JSON.stringify(ref)} is not the name of a ref.`, "Give --git-ref a branch, a tag or a commit.");
  }
  const access = await request.accessTo(url);
  const caller = Object.fromEntries(Object.entries(access.caller).filter(([name]) => GIT_NEEDS.test(name)));
  const remote = {
    caller,
    env: { ...CLONE_ENV, ...access.env, ...tokenVariables(request, access) },
    detached: true,
    signal,
  };
  const git = { ...remote, gitDir: join(request.into, ".git"), workTree: request.into };
  try {
    if (await checkOut(remote, git, { ...request, url: access.url })) return git;
  } catch (thrown) {
    if (!(thrown instanceof GitError)) throw thrown;
    refuse(thrown.stderr, "Check the address, and that `git clone` reaches it without asking for a password.");
  }
  return refuse(`It has no branch, tag or commit named ${ref}.`, "Check --git-ref.");
}

/** False if the repository has no such ref. */
async function checkOut(remote: Git, git: Git, { url, ref, depth, into }: CloneRequest): Promise<boolean> {
  const shallow = depth ? [`--depth=${depth}`] : [];
  async function clone(flags: string[]): Promise<void> {
    const usual = ["--quiet", "--no-local", "--no-checkout", "--template=", "--origin=origin"];
    await runGit(remote, ["clone", ...usual, ...flags, "--", url, into]);
    await turnOffDecryption(git);
  }
  try {
    await clone(ref ? [...shallow, `--branch=${ref}`] : shallow);
    if (await resolveCommit(git, "HEAD")) await runGit(git, ["checkout", "--quiet", "--force"]);
    return true;
  } catch (thrown) {
    if (!ref || !(thrown instanceof GitError) || !thrown.stderr.includes("not found in upstream")) throw thrown;
  }

  // Only a full id can be asked for by name; a short one has to be found in the whole history.
  const isShortId = /^[\da-f]{4,39}$/i.test(ref);
  await removeTree(into);
  await clone(isShortId ? [] : shallow);
  const fetched =
    !isShortId && (await tryGit(git, ["fetch", "--quiet", ...shallow, "--", "origin", ref])) !== undefined;
  const commit = await resolveCommit(git, fetched ? "FETCH_HEAD" : ref);
  if (commit) await runGit(git, ["checkout", "--quiet", "--force", "--detach", commit]);
  // Whoever names a commit gets nothing that came after it, on any branch.
  if (commit?.startsWith(ref.toLowerCase())) {
    const refs = await runGit(git, ["for-each-ref", "--format=delete %(refname)", "refs/heads", "refs/remotes"]);
    await runGit(git, ["update-ref", "--no-deref", "--stdin"], refs && `${refs}\n`);
  }
  return commit !== undefined;
}

/** The clone's own config overrides the user's global filters. Those that hide nothing, such as Git LFS, still run. */
async function turnOffDecryption(git: Git): Promise<void> {
  const configured = await readFilterSettings(git);
  for (const name of [...configured.keys()].filter((name) => mayEncrypt(name, configured))) {
    for (const [key, value] of Object.entries({ clean: "", smudge: "", process: "", required: "false" })) {
      await runGit(git, ["config", `filter.${name}.${key}`, value]);
    }
  }
}

function withoutSecrets(text: string, url: string): string {
  const userInfo = /^https?:\/\/(.*)@/is.exec(url)?.[1] ?? /^\w+:\/\/[^/:]*:(.*)@/s.exec(url)?.[1] ?? "";
  const secrets = [userInfo, userInfo.slice(userInfo.indexOf(":") + 1), /\?(.+)/s.exec(url)?.[1] ?? ""];
  const hidden = secrets.filter(Boolean).reduce((rest, secret) => rest.replaceAll(secret, "***"), text);
  return hidden.replace(/(https?:\/\/)[^/\s]*@/gi, "$1***@");
}
