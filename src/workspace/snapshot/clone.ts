import { join } from "node:path";
import { TangleError } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import { mayEncrypt, readFilterSettings } from "../git/filters.ts";
import { resolveCommit } from "../git/repository.ts";
import { type Git, GitError, runGit, tryGit } from "../git/run.ts";
import { removeTree } from "../tree/remove.ts";

export interface CloneRequest {
  url: string;
  /** A branch, a tag, a commit, or a full name such as refs/pull/1/head. */
  ref?: string;
  depth?: number;
  /** An absolute path that is missing or an empty folder. */
  into: string;
  caller: CallerEnv;
  /** Variables for git that take the place of the usual ones. */
  env?: Record<string, string>;
  signal?: AbortSignal;
}

const CLONE_ENV = {
  GIT_ALLOW_PROTOCOL: "https:http:ssh:git:file",
  GCM_INTERACTIVE: "never",
  SSH_ASKPASS_REQUIRE: "never",
};
/** The caller's environment also holds model keys, which git and its helpers have no use for. */
const GIT_NEEDS = /^(PATH|HOME|SSH_AUTH_SOCK|GIT_SS[HL]\w*|XDG_\w+|DBUS_\w+|SSL_CERT_FILE|\w+_proxy)$/i;

/** Clones with the user's own credentials, and never asks for any. */
export async function cloneSource(request: CloneRequest): Promise<void> {
  const { url, ref, signal } = request;
  const refuse = (cause: string, nextStep: string): never => {
    const advice = { cause: withoutSecrets(cause, url), nextStep };
    throw new TangleError("SOURCE_INVALID", `Could not clone ${withoutSecrets(url, url)}`, advice);
  };
  if (/^-|^[\w+.-]+::|\p{C}/u.test(url)) refuse("It is not a repository's address.", "Use an https:// or ssh address.");
  if (ref !== undefined && !/^[^-+\s:*^~\p{C}][^\s:*^~\p{C}]*$/u.test(ref)) {
    refuse(`${JSON.stringify(ref)} is not the name of a ref.`, "Give --git-ref a branch, a tag or a commit.");
  }
  const caller = Object.fromEntries(Object.entries(request.caller).filter(([name]) => GIT_NEEDS.test(name)));
  try {
    if (await checkOut({ caller, env: { ...CLONE_ENV, ...request.env }, detached: true, signal }, request)) return;
  } catch (thrown) {
    if (!(thrown instanceof GitError)) throw thrown;
    refuse(thrown.stderr, "Check the address, and that `git clone` reaches it without asking for a password.");
  }
  refuse(`It has no branch, tag or commit named ${ref}.`, "Check --git-ref.");
}

/** False if the repository has no such ref. */
async function checkOut(remote: Git, { url, ref, depth, into }: CloneRequest): Promise<boolean> {
  const git = { ...remote, gitDir: join(into, ".git"), workTree: into };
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
