// Running something in a sandbox as if it ran here: its output is ours, and so is its exit code.
import { fstatSync, statSync } from "node:fs";
import type { ExecRequest, ExecResult } from "../../api/exec.ts";
import { TangleError } from "../../base/errors.ts";
import { shellJoin } from "../../base/shell.ts";
import { Tail } from "../../base/tail.ts";
import type { Context, Outcome } from "../../cli/command.ts";
import { errorDocument } from "../../cli/errors.ts";
import { type Argument, flag, usageError } from "../../cli/flags.ts";
import { writeBytes } from "../../cli/output.ts";
import { isTerminal, STDERR, STDIN, STDOUT } from "../../cli/terminal.ts";
import type { Client } from "../../client/client.ts";
import { execCommand, type OnOutput } from "../../client/exec.ts";

const JSON_OUTPUT_BYTES = 4 * 2 ** 20;
const KILLED_EXIT_CODE = 137;

function redirectedStdin(): AsyncIterable<Uint8Array> | undefined {
  if (isTerminal(STDIN) || fstatSync(STDIN).rdev === statSync("/dev/null").rdev) return undefined;
  return Bun.stdin.stream();
}

async function collect<Ending>(
  work: (onOutput: OnOutput) => Promise<Ending>,
): Promise<Ending & Omit<ExecResult, "exitCode">> {
  const tails = { stdout: new Tail(JSON_OUTPUT_BYTES), stderr: new Tail(JSON_OUTPUT_BYTES) };
  const output = (): Omit<ExecResult, "exitCode"> => ({
    stdout: tails.stdout.text(),
    stderr: tails.stderr.text(),
    truncated: tails.stdout.truncated || tails.stderr.truncated || undefined,
  });
  try {
    return { ...(await work((stream, bytes) => tails[stream].add(bytes))), ...output() };
  } catch (thrown) {
    const error = TangleError.from(thrown);
    const partial = output();
    if (partial.stdout || partial.stderr) error.advice.details = { ...error.advice.details, ...partial };
    throw error;
  }
}

export const COMMAND = {
  description: "One word is a shell script; several are a program and its arguments",
  rest: "after --",
} as const satisfies Argument;
export const CWD = flag.string("dir", "The folder to run in, if not the workspace");

export function scriptOf(words: string[]): string {
  if (words[0]?.trim() === "") throw usageError("The command is empty");
  return words.length === 1 ? words.join("") : shellJoin(words);
}

/** Passes the output of `work` on as it comes, or keeps its end for `--json`. */
export async function showOutput(
  { globals, signal }: Context,
  work: (onOutput: OnOutput) => Promise<{ exitCode: number }>,
): Promise<Outcome> {
  const show: OnOutput = (stream, bytes) => writeBytes(stream === "stdout" ? STDOUT : STDERR, bytes, signal);
  try {
    const result = await (globals.json ? collect(work) : work(show));
    return { data: result, exitCode: result.exitCode };
  } catch (thrown) {
    if (!(thrown instanceof TangleError) || thrown.code !== "MEMORY_LIMIT") throw thrown;
    return { data: errorDocument(thrown), failure: thrown, exitCode: KILLED_EXIT_CODE };
  }
}

export const execAndShow = (
  context: Context & { client: Client },
  box: string,
  request: Omit<ExecRequest, "stdin">,
): Promise<Outcome> =>
  showOutput(context, async (onOutput) => ({
    exitCode: await execCommand(context.client, box, request, { stdin: redirectedStdin(), onOutput }),
  }));
