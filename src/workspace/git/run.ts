// The one way we run git: with no config, hook, monitor or network but what the context asks for.
import { TangleError } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import { Tail } from "../../base/tail.ts";
import { decodeName, encodeName } from "../tree/paths.ts";

export interface Git {
  /** Always named, so that git never finds a repository by itself. Absent where there is none yet, as for a clone. */
  gitDir?: string;
  workTree?: string;
  /** Read this user's own git config, with this environment. */
  caller?: CallerEnv;
  env?: Record<string, string>;
  /** Run with no terminal, so that ssh cannot prompt, and end its children with it. */
  detached?: boolean;
  /** The descriptor of a lock for git to hold too, so that it is not free while a killed command's git still writes. */
  lock?: number;
  signal?: AbortSignal;
}

export type GitInput = string | AsyncIterable<Uint8Array>;

/** Git ran and exited with a failure. */
export class GitError extends TangleError {
  constructor(
    command: string,
    readonly exitCode: number,
    readonly stderr: string,
  ) {
    super("INTERNAL", `git ${command} failed`, { cause: stderr || `It exited with ${exitCode}.` });
  }
}

/** Not a `GitError`, since callers take that for git's answer and would carry on. */
const killed = (command: string): TangleError =>
  new TangleError("RUNTIME_UNAVAILABLE", `git ${command} was killed`, {
    cause: "the machine or the sandbox may have run out of memory",
    nextStep: "Run the command again.",
  });

const SETTINGS = [
  "core.hooksPath=/dev/null",
  "core.fsmonitor=",
  "core.safecrlf=false",
  "gc.auto=0",
  // Packs only cross a local channel. A big file is streamed into one once, and never compressed again.
  "pack.compression=1",
  "core.bigFileThreshold=32m",
];
const MAX_OUTPUT_BYTES = 256 * 1024 * 1024;
const MAX_STDERR_BYTES = 4000;

function environmentOf({ gitDir, workTree, caller, env }: Git): Record<string, string | undefined> {
  const { PATH = "/usr/local/bin:/usr/bin:/bin", TMPDIR, DEVELOPER_DIR } = process.env;
  const all = {
    PATH,
    TMPDIR,
    DEVELOPER_DIR,
    // Without HOME there is no global config, in every version of git.
    ...(caller ?? { GIT_CONFIG_NOSYSTEM: "1", GIT_ATTR_NOSYSTEM: "1" }),
    GIT_DIR: gitDir,
    GIT_WORK_TREE: workTree,
    GIT_ALLOW_PROTOCOL: "none",
    GIT_LITERAL_PATHSPECS: "1",
    GIT_NO_LAZY_FETCH: "1",
    GIT_NO_REPLACE_OBJECTS: "1",
    GIT_OPTIONAL_LOCKS: "0",
    GIT_TERMINAL_PROMPT: "0",
    LC_ALL: "C",
    ...env,
  };
  return Object.fromEntries(Object.entries(all).filter(([, value]) => value !== undefined));
}

const commandIn = (args: string[]): string => args.find((word, at) => word !== "-c" && args[at - 1] !== "-c") ?? "";

function findGit(PATH: string | undefined): string {
  const found = Bun.which("git", { PATH });
  if (found) return found;
  throw new TangleError("RUNTIME_UNAVAILABLE", "git is not installed", {
    cause: "Workspaces are copied, compared and applied with git.",
    nextStep: "Install git 2.30 or newer; for a container, in its image.",
    fix: process.platform === "darwin" ? "xcode-select --install" : "sudo apt-get install git",
  });
}

async function tailOf(stream: ReadableStream<Uint8Array>): Promise<string> {
  const tail = new Tail(MAX_STDERR_BYTES);
  for await (const chunk of stream) tail.add(chunk);
  return tail.text().trim();
}

/** When git stops reading, its exit code says why; only the input's own failure is reported. */
async function feed(stdin: Bun.FileSink, input: AsyncIterable<Uint8Array>): Promise<void> {
  for await (const chunk of input) {
    const written = await Promise.try(() => Promise.all([stdin.write(chunk), stdin.flush()])).catch(() => false);
    if (!written) return;
  }
}

/** Git's output as it comes. Starts on the first read, and throws at the end if git failed. */
export async function* gitOutput(git: Git, args: string[], input: GitInput = ""): AsyncGenerator<Uint8Array> {
  git.signal?.throwIfAborted();
  const env = environmentOf(git);
  const stdin = typeof input !== "string" ? "pipe" : input ? encodeName(input) : "ignore";
  const child = Bun.spawn([findGit(env.PATH), ...SETTINGS.flatMap((setting) => ["-c", setting]), ...args], {
    cwd: git.workTree ?? "/",
    env,
    detached: git.detached,
    stdio: [stdin, "pipe", "pipe", ...(git.lock === undefined ? [] : [git.lock])],
  });
  const stop = (): void => {
    if (child.exitCode !== null || child.signalCode !== null) return;
    if (git.detached) process.kill(-child.pid);
    else child.kill();
  };
  git.signal?.addEventListener("abort", stop);
  let inputFailure: unknown;
  if (typeof input !== "string") {
    const sink = child.stdin as Bun.FileSink;
    // The failure is noted before git sees the end of its input, and so before it exits.
    const fed = feed(sink, input).catch((thrown) => (inputFailure = thrown));
    fed.then(() => sink.end()).catch(() => {});
  }
  const stderr = tailOf(child.stderr);
  try {
    yield* child.stdout;
    const exitCode = await child.exited;
    git.signal?.throwIfAborted();
    if (inputFailure) throw inputFailure;
    if (child.signalCode === "SIGKILL" || child.signalCode === "SIGTERM") throw killed(commandIn(args));
    if (exitCode !== 0) throw new GitError(commandIn(args), exitCode, await stderr);
  } finally {
    git.signal?.removeEventListener("abort", stop);
    stop();
    await child.exited;
  }
}

/** Output that is held whole: lists and small objects. */
export async function gitBytes(git: Git, args: string[], input?: GitInput): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of gitOutput(git, args, input)) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > MAX_OUTPUT_BYTES)
      throw new TangleError("LIMIT_EXCEEDED", `git ${commandIn(args)} gave over 256 MiB of output`);
  }
  return Buffer.concat(chunks);
}

/** The output without its last newline. */
export async function runGit(git: Git, args: string[], input?: GitInput): Promise<string> {
  return decodeName(await gitBytes(git, args, input)).replace(/\n$/, "");
}

/** Undefined when git exits with a failure. */
export const tryGit = (git: Git, args: string[], input?: GitInput): Promise<string | undefined> =>
  runGit(git, args, input).catch(ignoreGitError);

export function ignoreGitError(thrown: unknown): undefined {
  if (!(thrown instanceof GitError)) throw thrown;
}

/** The fields of a command run with `-z`. */
export async function gitFields(git: Git, args: string[], input?: GitInput): Promise<string[]> {
  return (await runGit(git, args, input)).split("\0").slice(0, -1);
}

export const linesOf = (output: string): string[] => (output ? output.split("\n") : []);
export const asLines = (lines: readonly string[]): string => lines.map((line) => `${line}\n`).join("");
export const asFields = (fields: readonly string[]): string => fields.map((field) => `${field}\0`).join("");
