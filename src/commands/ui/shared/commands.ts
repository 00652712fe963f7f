// What the page does to the user's files, it does by running the command that the user would have typed.
import { statSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import * as v from "valibot";
import type { CommandReply, LocalCommand } from "../../../api/dashboard.ts";
import { TangleError } from "../../../base/errors.ts";
import { tryRead } from "../../../base/try-read.ts";
import { validateWhole } from "../../../base/validate.ts";
import { targetOf } from "../../../client/changes.ts";
import type { Client } from "../../../client/client.ts";
import { getRun } from "../../../client/runs.ts";
import { changesOf, preferredAttempt } from "../../shared/run.ts";
import { envOf, errorIn, type Shell, selfFor } from "./control.ts";

const Word = v.pipe(v.string(), v.regex(/^[^\0]+$/, "must not be empty, and hold no NUL"));
const [Maybe, Switch] = [v.optional(Word), v.optional(v.boolean())];
const OF_RESULT = { runId: v.pipe(v.string(), v.regex(/^\w+$/, "must be a run's id")), result: Maybe };

const Request: v.GenericSchema<LocalCommand> = v.variant("command", [
  v.object({ command: v.literal("prompt"), text: Word, folder: Word, harness: Maybe, model: Maybe, verify: Maybe }),
  v.object({
    command: v.literal("follow-up"),
    ...OF_RESULT,
    text: Word,
    sessionId: Word,
    connections: v.optional(v.array(Word)),
  }),
  v.object({
    ...{ command: v.literal("apply"), ...OF_RESULT, step: v.optional(v.number()), branch: Maybe, force: Switch },
    // No paths at all would mean every file.
    paths: v.optional(v.pipe(v.array(Word), v.minLength(1))),
  }),
  v.object({ command: v.literal("undo"), ...OF_RESULT, force: Switch }),
  v.object({ command: v.literal("pr"), ...OF_RESULT, title: Maybe, branch: Maybe, base: Maybe, draft: Switch }),
]);

/** Joined to its flag, no value can be taken for another flag. */
const flagsOf = (values: Record<string, string | number | boolean | undefined>): string[] =>
  Object.entries(values).flatMap(([name, value]) =>
    !value ? [] : value === true ? `--${name}` : `--${name}=${value}`,
  );

/** The agent chose the name, and `apply` would read a `*` in it as every file. */
const literally = (path: string): string => path.replace(/[*?{}[\]!\\]/g, "\\$&");

/** The folder that a run's work belongs in, and the package within it. */
async function placeOf(
  client: Client,
  runId: string,
  name: string | undefined,
): Promise<{ root: string; cwd: string }> {
  const { results, project } = await getRun(client, runId);
  const result = results.find((one) => one.name === name) ?? preferredAttempt(results) ?? results[0];
  const changes = result && (await changesOf(client, runId, result));
  const hasSource = changes && (changes.sourcePath || changes.folderId);
  const root = hasSource ? await targetOf(client, changes, undefined) : project;
  if (root && isAbsolute(root)) return { root, cwd: join(root, changes?.workdir ?? "") };
  throw new TangleError("NOT_FOUND", `Run ${runId} did not begin from a folder of this machine`, {
    fix: `tangle apply ${runId} --to <dir>`,
  });
}

/** `--continue` goes on with the attempt that the user has taken, which may not be the one on show. */
async function refuseOtherAttempt(
  client: Client,
  runId: string,
  name: string | undefined,
  sessionId: string,
): Promise<void> {
  const taken = preferredAttempt((await getRun(client, runId)).results)?.name;
  if (!name || !taken || taken === name) return;
  throw new TangleError("INVALID_STATE", `Nothing was sent to attempt ${name}`, {
    cause: `you applied ${taken}, so the conversation goes on with that one`,
    nextStep: `Follow up on ${taken} from the project's folder.`,
    fix: `tangle agent prompt "<text>" --continue --session ${sessionId}`,
  });
}

async function commandLine(client: Client, asked: LocalCommand): Promise<{ words: string[]; cwd: string }> {
  const prompt = ["agent", "prompt", "-", "--from=.", "--detach"];
  if (asked.command === "prompt") {
    const { folder, harness, model, verify } = asked;
    return { words: [...prompt, ...flagsOf({ harness, model, verify })], cwd: folder };
  }
  const { runId, result } = asked;
  const { root, cwd } = await placeOf(client, runId, result);
  if (asked.command === "follow-up") {
    await refuseOtherAttempt(client, runId, result, asked.sessionId);
    const grants = (asked.connections ?? []).flatMap((connection) => flagsOf({ connection }));
    return { words: [...prompt, ...flagsOf({ continue: true, session: asked.sessionId }), ...grants], cwd };
  }
  if (asked.command === "undo") return { words: ["undo", ...flagsOf({ force: asked.force })], cwd: root };
  if (asked.command === "pr") {
    const { title, branch, base, draft } = asked;
    return { words: ["pr", runId, ...flagsOf({ result, title, branch, base, draft })], cwd: root };
  }
  const { step, branch, force, paths } = asked;
  const only = paths ? ["--", ...paths.map((path) => join(root, literally(path)))] : [];
  return { words: ["apply", runId, ...flagsOf({ result, at: step, branch, force }), ...only], cwd: root };
}

/** It goes on if the page is closed, since an apply or a push should not stop half way. */
export async function runLocalCommand(client: Client, { target, folder }: Shell, body: unknown): Promise<CommandReply> {
  const asked = validateWhole(Request, body, "VALIDATION_ERROR", "The request is not valid");
  const line = await commandLine(client, asked);
  const typed = line.cwd.replace(/^~(?=\/|$)/, () => target.env.HOME ?? "~");
  const cwd = isAbsolute(typed) ? typed : join(folder, typed);
  if (!tryRead(() => statSync(cwd).isDirectory())) throw new TangleError("NOT_FOUND", `There is no folder ${cwd}`);
  const child = Bun.spawn([...selfFor(target), "--json", ...line.words], {
    cwd,
    env: { ...envOf(target), PWD: cwd, NO_COLOR: "1", FORCE_COLOR: undefined },
    stdio: ["text" in asked ? Buffer.from(asked.text) : "ignore", "pipe", "pipe"],
    // With no terminal, git and ssh fail in place of asking where nobody is looking.
    detached: true,
  });
  const [printed, said, exitCode] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
  const document = tryRead(() => JSON.parse(printed));
  if (exitCode !== 0)
    throw errorIn(document) ?? new TangleError("INTERNAL", "The command failed", { cause: said.trim() });
  return { runId: document.runId, url: document.url, notes: said.split("\n").filter(Boolean) };
}
