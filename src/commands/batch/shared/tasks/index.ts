// The flags that give a batch its tasks.
import { existsSync, statSync } from "node:fs";
import { type BatchTask, offlineUnlessNamed } from "../../../../api/batch/request.ts";
import type { CreateSandboxInput } from "../../../../api/sandbox.ts";
import type { TurnCheck } from "../../../../api/verification.ts";
import { TangleError } from "../../../../base/errors.ts";
import { plural } from "../../../../base/format.ts";
import { tryRead } from "../../../../base/try-read.ts";
import { type Flags, type FlagValues, flag, usageError } from "../../../../cli/flags.ts";
import { status } from "../../../../cli/progress.ts";
import type { Client } from "../../../../client/client.ts";
import { resolveUserPath } from "../../../../formats/user-file.ts";
import { ISSUE_FLAG, readIssue } from "../../../shared/issue.ts";
import { pair } from "../pair.ts";
import { readTaskFile } from "./file.ts";

export const TASK_FLAGS = {
  tasks: flag.string(
    "path",
    "Tasks as JSON, JSON Lines, YAML or CSV, SWE-bench rows, `gh issue list --json` or a Harbor folder; - is stdin",
  ),
  task: flag.string("id=message", "A task, written here", { repeatable: true }),
  issue: { ...ISSUE_FLAG, description: "An issue, with its comments, as the task issue-<number>", repeatable: true },
  history: flag.integer(
    "n",
    [1, 1000],
    "Make tasks of the latest n commits whose tests fail before them and pass after",
  ),
  saveTasks: flag.string("file", "Write those tasks to this JSON or YAML file, to edit and give to --tasks", {
    needs: "history",
  }),
} as const satisfies Flags;

type Values = FlagValues<typeof TASK_FLAGS> & { from?: string };

async function saveTasks(path: string, tasks: BatchTask[]): Promise<void> {
  const text = /\.ya?ml$/i.test(path)
    ? (await import("yaml")).stringify(tasks, { lineWidth: 0 })
    : `${JSON.stringify(tasks, null, 2)}\n`;
  if (existsSync(path) && (await Bun.file(path).text()) !== text) {
    const nextStep = "To run its tasks, give it to --tasks in place of --history. Otherwise name another file.";
    throw new TangleError("CONFLICT", `${path} exists already, and may have your edits`, { nextStep });
  }
  await Bun.write(path, text);
  status.info(`Wrote ${plural(tasks.length, "task")} to ${path}`);
}

async function fromHistory(
  client: Client,
  flags: Values,
  sandbox: CreateSandboxInput,
  { command, retries, ...terms }: TurnCheck,
): Promise<BatchTask[]> {
  if (!flags.history) return [];
  if (!command) throw usageError("--history needs a check", { nextStep: 'Add --verify "<your test command>".' });
  const path = flags.saveTasks && resolveUserPath(flags.saveTasks);
  if (client.target.kind !== "local")
    throw new TangleError("UNSUPPORTED", "--history needs the local engine", {
      cause: "it reads your repository",
      nextStep: "Add --local.",
    });
  const { tasksFromHistory } = await import("./history.ts");
  const folder = resolveUserPath(flags.from ?? ".");
  const tasks = await tasksFromHistory(client, {
    count: flags.history,
    folder,
    sandbox: offlineUnlessNamed(sandbox),
    check: { ...terms, command },
  });
  if (path) await saveTasks(path, tasks);
  return tasks;
}

async function readTasks(path: string, sandbox: CreateSandboxInput, signal: AbortSignal): Promise<BatchTask[]> {
  if (path === "-" || !tryRead(() => statSync(path).isDirectory()))
    return readTaskFile(path, status.warn, { from: sandbox.source?.path, signal });
  return (await import("./harbor/index.ts")).readHarborTasks(path, sandbox.env ?? {}, status.warn);
}

/** What is quick to refuse is read first. */
export async function tasksOf(
  client: Client,
  flags: Values,
  sandbox: CreateSandboxInput,
  check: TurnCheck,
): Promise<BatchTask[]> {
  const { tasks: path, task, issue, from } = flags;
  const signal = client.signal as AbortSignal;
  const inline: BatchTask[] = task
    .map((text) => pair("--task", text, "id=message"))
    .map(([id, message]) => ({ id, message }));
  for (const typed of issue) {
    const { number, text: message, topic } = await readIssue(typed, from, signal);
    inline.push({ id: `issue-${number}`, message, topic });
  }
  const written = path ? await readTasks(path === "-" ? path : resolveUserPath(path), sandbox, signal) : [];
  const tasks = [...written, ...inline, ...(await fromHistory(client, flags, sandbox, check))];
  if (tasks.length > 0) return tasks;
  throw usageError("A batch needs tasks", {
    nextStep: "Add --history <n>, --tasks <file>, --task id=message or --request <file>.",
  });
}
