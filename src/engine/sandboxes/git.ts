// Runs git in a sandbox and reads what it prints. The repository's settings and hooks are untrusted, so never on the host.
import type { GitBranch, GitCommit, GitDiff, GitDone, GitStatus } from "../../api/git.ts";
import { TangleError } from "../../base/errors.ts";
import { formsOf, maskForms } from "../../base/mask.ts";
import { withDeadline } from "../deadline.ts";
import type { SandboxContext } from "../engine.ts";
import type { SandboxRecord } from "../store/store.ts";
import { Job } from "./job.ts";
import { bufferOutput } from "./output.ts";

const MAX_OUTPUT_BYTES = 16 * 2 ** 20;
const TIMEOUT_MINUTES = 10;
const SHOWN_CHARACTERS = 4000;
/** Nobody is there to answer, and a look at the status must not take a lock from an agent at work. */
const ENV = { GIT_TERMINAL_PROMPT: "0", GIT_EDITOR: "true", GIT_OPTIONAL_LOCKS: "0" };
const SETTINGS = ["color.ui=false", "log.showSignature=false", "push.autoSetupRemote=true"].flatMap((one) => [
  "-c",
  one,
]);
const FOR_PARSING = ["--no-ext-diff", "--no-textconv", "--no-renames", "--no-color"];
const STATUS_BY_LETTER: Record<string, GitDiff["files"][number]["status"]> = { A: "added", D: "deleted" };

interface Place {
  context: SandboxContext;
  sandbox: SandboxRecord;
}

async function git(
  { context, sandbox }: Place,
  args: string[],
  input?: string,
): Promise<{ stdout: string; said: string }> {
  const [verb] = args;
  const output = bufferOutput(MAX_OUTPUT_BYTES);
  const expired = new TangleError("TIMEOUT", `git ${verb} did not finish in ${TIMEOUT_MINUTES} minutes`);
  let secrets: string[] = [];
  const exitCode = await context.pool.use(sandbox, context.caller, (guest) => {
    secrets = formsOf(Object.values(guest.secrets));
    const job = new Job(guest, { argv: ["git", ...SETTINGS, ...args], env: ENV, stdin: true, shell: true });
    if (input) job.write(Buffer.from(input)).catch(() => {});
    job.endInput();
    return withDeadline(context.signal, TIMEOUT_MINUTES * 60_000, expired, (cut) => job.wait(output.add, cut));
  });
  const { stdout, stderr, truncated } = output.read();
  const said = maskForms(`${stdout}${stderr}`, secrets).trim().slice(-SHOWN_CHARACTERS);
  if (exitCode !== 0) {
    const hasNoAccess =
      /could not read|Authentication failed|does not appear to be a git|No configured push|no path specified/i.test(
        said,
      );
    throw new TangleError("COMMAND_FAILED", `git ${verb} failed in the sandbox`, {
      cause: said,
      ...(hasNoAccess && {
        nextStep: "A sandbox has none of your remotes' addresses or logins. Bring its work to a branch, and push that.",
        fix: `tangle sandbox apply ${sandbox.id} --branch <name>`,
      }),
    });
  }
  if (!truncated) return { stdout: maskForms(stdout, secrets), said };
  throw new TangleError("LIMIT_EXCEEDED", `git ${verb} printed more than ${MAX_OUTPUT_BYTES / 2 ** 20} MiB`, {
    fix: `tangle exec ${sandbox.id} -- git ${verb}`,
  });
}

/** Runs a command that changes the repository. */
export const changeRepository = async (place: Place, args: string[], input?: string): Promise<GitDone> => ({
  success: true,
  output: (await git(place, args, input)).said,
});

export async function gitStatus(place: Place): Promise<GitStatus> {
  const { stdout } = await git(place, [
    "status",
    "--porcelain=v2",
    "--branch",
    "-z",
    "--no-renames",
    "--untracked-files=all",
  ]);
  const records = stdout.split("\0").map((record) => record.split(" "));
  const header = (name: string): string[] =>
    records.find(([kind, key]) => kind === "#" && key === `branch.${name}`)?.slice(2) ?? [];
  const [staged, modified, untracked]: [string[], string[], string[]] = [[], [], []];
  for (const words of records) {
    const [kind, [inIndex, inTree] = ""] = words;
    const pathFrom = (field: number): string => words.slice(field).join(" ");
    if (kind === "?") untracked.push(pathFrom(1));
    if (kind === "u") modified.push(pathFrom(10));
    if (kind === "1" && inIndex !== ".") staged.push(pathFrom(8));
    if (kind === "1" && inTree !== ".") modified.push(pathFrom(8));
  }
  const [ahead = 0, behind = 0] = header("ab").map((count) => Math.abs(Number(count)));
  return {
    branch: header("head").join().replace("(detached)", "HEAD"),
    head: header("oid").join().replace("(initial)", ""),
    isDirty: staged.length + modified.length + untracked.length > 0,
    ahead,
    behind,
    staged,
    modified,
    untracked,
  };
}

export async function gitLog(place: Place, limit: number): Promise<GitCommit[]> {
  // With `--ignore-missing`, a branch that has no commit yet gives an empty list.
  const args = [
    "log",
    "-z",
    `--max-count=${limit}`,
    "--format=%H%n%h%n%an%n%ae%n%aI%n%B",
    "--ignore-missing",
    "HEAD",
    "--",
  ];
  const records = (await git(place, args)).stdout.split("\0").filter(Boolean);
  return records.map((record) => {
    const [sha = "", shortSha = "", author = "", email = "", date = "", ...message] = record.split("\n");
    return { sha, shortSha, message: message.join("\n").trim(), author, email, date };
  });
}

export async function gitDiff(place: Place, ref: string): Promise<GitDiff> {
  const { stdout } = await git(place, ["diff", ...FOR_PARSING, "-z", "--raw", "--numstat", "--patch", ref, "--"]);
  // A header and a path for each file, then each file's counts, then an empty field and the patch.
  const [summary = "", ...patch] = stdout.split("\0\0");
  const fields = summary.split("\0").values();
  const letters = new Map<string | undefined, string>();
  const files: GitDiff["files"] = [];
  for (const field of fields) {
    if (field.startsWith(":")) letters.set(fields.next().value, field.slice(-1));
    const [, added, deleted, path] = /^(\d+|-)\t(\d+|-)\t(.*)$/s.exec(field) ?? [];
    const status = STATUS_BY_LETTER[letters.get(path) ?? ""] ?? "modified";
    if (path) files.push({ path, status, additions: Number(added) || 0, deletions: Number(deleted) || 0 });
  }
  const total = (count: "additions" | "deletions"): number => files.reduce((sum, file) => sum + file[count], 0);
  return { files, additions: total("additions"), deletions: total("deletions"), raw: patch.join("\0\0") };
}

export async function gitBranches(place: Place): Promise<GitBranch[]> {
  const format = "--format=%(refname:lstrip=2)%00%(HEAD)%00%(upstream:short)%00%(objectname)";
  const lines = (await git(place, ["for-each-ref", format, "refs/heads"])).stdout.split("\n").filter(Boolean);
  return lines.map((line) => {
    const [name = "", mark, upstream, commit = ""] = line.split("\0");
    return { name, current: mark === "*", upstream: upstream || undefined, commit };
  });
}
