import * as v from "valibot";
import { LANGUAGES } from "../../api/code.ts";
import { TangleError } from "../../base/errors.ts";
import { LIMITS } from "../../base/names.ts";
import { execCommand, runCode } from "../../client/exec.ts";
import { described, RUNS_ANYTHING, type Tool, tool } from "../tool.ts";

const DEFAULT_TIMEOUT_MS = 3_600_000;

const Milliseconds = v.pipe(v.number(), v.integer(), v.minValue(1), v.maxValue(LIMITS.timeoutMs));
const RUN_OPTIONS = {
  cwd: v.optional(described(v.string(), "The folder to run in, if not the workspace")),
  env: v.optional(described(v.record(v.string(), v.string()), "Environment variables to set")),
  timeoutMs: v.optional(described(Milliseconds, "Kill it after this long; one hour by default")),
  waitMs: v.optional(described(Milliseconds, "Answer with a handle after this long, if that is sooner than usual")),
};

export const exec: Tool = tool({
  name: "sandbox_exec",
  title: "Run a command",
  description:
    "Run a shell command in the sandbox and get its output and exit code. Each command has a fresh shell and no input. One that takes long goes on running and returns a handle: call again with that handle, and no command, to get more output or to cancel it.",
  annotations: RUNS_ANYTHING,
  input: {
    command: v.optional(described(v.string(), "A shell script")),
    ...RUN_OPTIONS,
    handle: v.optional(described(v.string(), "A handle from this tool or sandbox_run_code")),
    cancel: v.optional(described(v.boolean(), "With a handle: stop it, and all that it started")),
  },
  async run({ command, handle, cancel, waitMs, timeoutMs = DEFAULT_TIMEOUT_MS, cwd, env }, call) {
    if (handle && !command) return call.jobs.follow(call, handle, { waitMs, cancel });
    if (!command || handle || cancel)
      throw new TangleError("VALIDATION_ERROR", "Give either a command, or a handle to follow or cancel");
    return call.jobs.start(call, waitMs, async (client, onOutput) => ({
      exitCode: await execCommand(client, call.box, { command, cwd, env, timeout: timeoutMs }, { onOutput }),
    }));
  },
});

export const code: Tool = tool({
  name: "sandbox_run_code",
  title: "Run code",
  description:
    "Run code in the sandbox, as in a notebook: variables, imports, cwd and env stay for later calls. node and typescript share their state. Top-level await works, the last expression's value is shown, and matplotlib figures come back as images. Code that takes long returns a handle for sandbox_exec; cancelling it loses that language's state.",
  annotations: RUNS_ANYTHING,
  input: { language: v.picklist(LANGUAGES), source: described(v.string(), "The code"), ...RUN_OPTIONS },
  run: ({ waitMs, timeoutMs = DEFAULT_TIMEOUT_MS, ...cell }, call) =>
    call.jobs.start(call, waitMs, (client, onOutput) =>
      runCode(client, call.box, { ...cell, timeoutMs, sessionId: call.sessionId }, onOutput),
    ),
});
