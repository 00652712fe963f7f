import { fstatSync, statSync } from "node:fs";
import type { ExecResult } from "../api/exec.ts";
import { TangleError } from "../base/errors.ts";
import { DEFAULTS } from "../base/names.ts";
import { shellJoin } from "../base/shell.ts";
import { Tail } from "../base/tail.ts";
import { errorDocument } from "../cli/errors.ts";
import { flag, usageError } from "../cli/flags.ts";
import { writeBytes } from "../cli/output.ts";
import { isTerminal, STDERR, STDIN, STDOUT } from "../cli/terminal.ts";
import { type ExecStreams, execCommand } from "../client/exec.ts";
import { clientCommand } from "./shared/command.ts";
import { BOX, ENV, envOf, TIMEOUT } from "./shared/flags.ts";

const JSON_OUTPUT_BYTES = 4 * 2 ** 20;
const KILLED_EXIT_CODE = 137;

function redirectedStdin(): AsyncIterable<Uint8Array> | undefined {
  if (isTerminal(STDIN) || fstatSync(STDIN).rdev === statSync("/dev/null").rdev) return undefined;
  return Bun.stdin.stream();
}

async function collect(exec: (onOutput: ExecStreams["onOutput"]) => Promise<number>): Promise<ExecResult> {
  const tails = { stdout: new Tail(JSON_OUTPUT_BYTES), stderr: new Tail(JSON_OUTPUT_BYTES) };
  const output = (): Omit<ExecResult, "exitCode"> => ({
    stdout: tails.stdout.text(),
    stderr: tails.stderr.text(),
    truncated: tails.stdout.truncated || tails.stderr.truncated || undefined,
  });
  try {
    return { exitCode: await exec((stream, bytes) => tails[stream].add(bytes)), ...output() };
  } catch (thrown) {
    const error = TangleError.from(thrown);
    const partial = output();
    if (partial.stdout || partial.stderr) error.advice.details = { ...error.advice.details, ...partial };
    throw error;
  }
}

export default clientCommand({
  details:
    "Output is streamed as it is, redirected input is passed on, and the command's exit code becomes tangle's (137 if it was killed, as by `--memory`). What you type is not passed on. With `--json`, the last 4 MiB of each stream is kept.",
  args: {
    box: BOX,
    command: { description: "One word is a shell script; several are a program and its arguments", rest: "after --" },
  },
  flags: {
    timeout: { ...TIMEOUT, default: DEFAULTS.execTimeoutMs, description: "Kill it after this long" },
    cwd: flag.string("dir", "The folder to run in, if not the workspace"),
    env: ENV,
  },
  examples: [
    "tangle exec my-box -- npm test",
    'tangle exec my-box --env CI=1 --timeout 10m -- "npm ci && npm run build"',
    "tangle exec my-box -- git apply < fix.patch",
  ],
  check({ args }) {
    if (args.command[0]?.trim() === "") throw usageError("The command is empty");
  },
  async run({ args, flags, client, globals, signal }) {
    const script = args.command.length === 1 ? args.command.join("") : shellJoin(args.command);
    const request = { command: script, cwd: flags.cwd, env: envOf(flags.env), timeout: flags.timeout };
    const exec = (onOutput: ExecStreams["onOutput"]): Promise<number> =>
      execCommand(client, args.box, request, { stdin: redirectedStdin(), onOutput });
    const show: ExecStreams["onOutput"] = (stream, bytes) =>
      writeBytes(stream === "stdout" ? STDOUT : STDERR, bytes, signal);
    try {
      const result = globals.json ? await collect(exec) : { exitCode: await exec(show) };
      return { data: result, exitCode: result.exitCode };
    } catch (thrown) {
      if (!(thrown instanceof TangleError) || thrown.code !== "MEMORY_LIMIT") throw thrown;
      return { data: errorDocument(thrown), failure: thrown, exitCode: KILLED_EXIT_CODE };
    }
  },
});
