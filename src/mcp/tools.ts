import * as v from "valibot";
import { LANGUAGES } from "../api/code.ts";
import type { FileEntry } from "../api/files.ts";
import { TangleError } from "../base/errors.ts";
import { LIMITS } from "../base/names.ts";
import { captureChanges, readPatch } from "../client/changes.ts";
import { execCommand, runCode } from "../client/exec.ts";
import { actOnFiles } from "../client/files.ts";
import { followJob, startJob } from "./jobs.ts";
import { fit, SHOWN_BYTES } from "./output.ts";
import { described, OVERWRITES, READS, RUNS_ANYTHING, type Tool, tool } from "./tool.ts";

const DEFAULT_TIMEOUT_MS = 3_600_000;

const Milliseconds = v.pipe(v.number(), v.integer(), v.minValue(1), v.maxValue(LIMITS.timeoutMs));
const RUN_OPTIONS = {
  cwd: v.optional(described(v.string(), "The folder to run in, if not the workspace")),
  env: v.optional(described(v.record(v.string(), v.string()), "Environment variables to set")),
  timeoutMs: v.optional(described(Milliseconds, "Kill it after this long; one hour by default")),
  waitMs: v.optional(described(Milliseconds, "Answer with a handle after this long, if that is sooner than usual")),
};

const exec = tool({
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
    if (handle && !command) return followJob(call, handle, waitMs, cancel);
    if (!command || handle || cancel)
      throw new TangleError("VALIDATION_ERROR", "Give either a command, or a handle to follow or cancel");
    return startJob(call, waitMs, async (client, onOutput) => ({
      exitCode: await execCommand(client, call.box, { command, cwd, env, timeout: timeoutMs }, { onOutput }),
    }));
  },
});

const code = tool({
  name: "sandbox_run_code",
  title: "Run code",
  description:
    "Run code in the sandbox, as in a notebook: variables, imports, cwd and env stay for later calls. node and typescript share their state. Top-level await works, the last expression's value is shown, and matplotlib figures come back as images. Code that takes long returns a handle for sandbox_exec; cancelling it loses that language's state.",
  annotations: RUNS_ANYTHING,
  input: { language: v.picklist(LANGUAGES), source: described(v.string(), "The code"), ...RUN_OPTIONS },
  run: ({ waitMs, timeoutMs = DEFAULT_TIMEOUT_MS, ...cell }, call) =>
    startJob(call, waitMs, (client, onOutput) =>
      runCode(client, call.box, { ...cell, timeoutMs, sessionId: call.sessionId }, onOutput),
    ),
});

const Path = described(v.string(), "Relative to the workspace, or absolute in the sandbox");
const flag = (description: string): v.OptionalSchema<v.BooleanSchema<undefined>, undefined> =>
  v.optional(described(v.boolean(), description));

const isContinuation = (byte: number | undefined): boolean => ((byte ?? 0) & 0xc0) === 0x80;

const read = tool({
  name: "sandbox_read",
  title: "Read a file",
  description: "Read a text file in the sandbox. A long one comes in parts, each ending with the next offset.",
  annotations: READS,
  input: { path: Path, offset: v.optional(described(v.pipe(v.number(), v.integer()), "The byte to start at")) },
  async run({ path, offset = 0 }, { client, box }) {
    const request = { path, offset, length: SHOWN_BYTES + 1, encoding: "base64" } as const;
    const { content, size } = await actOnFiles(client, box, "read", request);
    const bytes = Buffer.from(content, "base64");
    if (bytes.includes(0))
      throw new TangleError("UNSUPPORTED", `${path} is a binary file of ${size} bytes`, {
        nextStep: "Look at it with sandbox_exec.",
      });
    if (bytes.length <= SHOWN_BYTES) return bytes.toString() || `[Nothing to read: the file has ${size} bytes]`;
    const end = [0, 1, 2, 3].map((back) => SHOWN_BYTES - back).find((at) => !isContinuation(bytes[at])) ?? SHOWN_BYTES;
    return `${bytes.subarray(0, end)}\n[Cut: ${path} has ${size} bytes. Read on with offset ${offset + end}]`;
  },
});

const write = tool({
  name: "sandbox_write",
  title: "Write a file",
  description: "Create or replace a file in the sandbox, making its folders.",
  annotations: { ...OVERWRITES, idempotentHint: true },
  input: { path: Path, content: described(v.string(), "The file's whole text") },
  async run(input, { client, box }) {
    const { path } = await actOnFiles(client, box, "write", input);
    return `Wrote ${Buffer.byteLength(input.content)} bytes to ${path}`;
  },
});

const edit = tool({
  name: "sandbox_edit",
  title: "Edit a file",
  description: "Replace exact text in a file in the sandbox. Nothing changes unless the text occurs exactly once.",
  annotations: OVERWRITES,
  input: { path: Path, oldText: v.string(), newText: v.string(), replaceAll: flag("Replace every occurrence") },
  async run(input, { client, box }) {
    const { path, replacements } = await actOnFiles(client, box, "edit", input);
    return `Replaced ${replacements} in ${path}`;
  },
});

const entryLine = ({ name, type, size }: FileEntry): string =>
  type === "directory" ? `${name}/` : `${name}\t${type === "file" ? `${size} bytes` : type}`;

const list = tool({
  name: "sandbox_list",
  title: "List a folder",
  description: "List one folder in the sandbox, by default the workspace.",
  annotations: READS,
  input: { path: v.optional(Path) },
  async run(input, call) {
    const { entries, total } = await actOnFiles(call.client, call.box, "list", input);
    const lines = entries.map(entryLine);
    if (total > entries.length) lines.push(`[The first ${entries.length} of ${total}]`);
    return fit(call, lines.join("\n") || "[The folder is empty]");
  },
});

const search = tool({
  name: "sandbox_search",
  title: "Search files",
  description:
    "Find the lines that match a pattern in the sandbox's text files. It enters .git, node_modules, .venv and what git ignores only when path is in one.",
  annotations: READS,
  input: {
    pattern: described(v.string(), "A JavaScript regular expression"),
    path: v.optional(Path),
    glob: v.optional(described(v.string(), "Only these files, such as *.ts or src/**/*.py")),
    literal: flag("Take the pattern as plain text"),
    ignoreCase: flag("Match either case"),
  },
  async run(input, call) {
    const { matches, truncated, skipped } = await actOnFiles(call.client, call.box, "search", input);
    const lines = matches.map(({ path, line, text }) => `${path}:${line}:${text}`);
    if (lines.length === 0) lines.push("[No matches]");
    if (truncated) lines.push(`[Stopped at ${matches.length} matches: narrow the search]`);
    if (skipped > 0) lines.push(`[Too large or unreadable, so not searched: ${skipped}]`);
    return fit(call, lines.join("\n"));
  },
});

const diff = tool({
  name: "sandbox_diff",
  title: "Show changes",
  description: "Show what has changed in the workspace since the sandbox was made, committed or not, as a patch.",
  annotations: READS,
  input: { stat: flag("Only list the files, with their lines added and removed") },
  async run({ stat }, call) {
    const changes = await captureChanges(call.client, call.box);
    const files = changes.files.map(
      ({ status, path, additions, deletions }) =>
        `${status} ${path} ${additions === null ? "(binary)" : `+${additions} -${deletions}`}`,
    );
    const shown = await fit(call, stat ? files.join("\n") : readPatch(call.client, changes));
    return [shown || "[No changes]", ...(changes.notes ?? [])].join("\n");
  },
});

export const TOOLS: Tool[] = [exec, read, write, list, search, code, edit, diff];
