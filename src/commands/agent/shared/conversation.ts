// Finding where a prompt goes: a sandbox that the user names, or this folder's latest conversation.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Sandbox } from "../../../api/sandbox.ts";
import { TangleError } from "../../../base/errors.ts";
import { usageError } from "../../../cli/flags.ts";
import { truncate } from "../../../cli/format.ts";
import { status } from "../../../cli/progress.ts";
import { call } from "../../../client/call.ts";
import { targetOf } from "../../../client/changes.ts";
import type { Client } from "../../../client/client.ts";
import { requireOurEngine } from "../../../client/hosted/fit.ts";
import { projectOf } from "../../../client/project.ts";
import { getRun } from "../../../client/runs.ts";
import { getSandbox } from "../../../client/sandboxes.ts";
import { resolveUserPath } from "../../../formats/user-file.ts";
import { chosenBox } from "../../shared/chosen-box.ts";
import { changesOf, preferredAttempt } from "../../shared/run.ts";

/** `named` is the first of two arguments. */
export async function chooseSandbox(
  client: Client,
  named: string | undefined,
  flag: string | undefined,
  text?: string,
) {
  const box = named ?? flag ?? (await chosenBox());
  if (!box) {
    throw usageError("No sandbox is chosen for this prompt", {
      nextStep: "Add --from . to work on a copy of this folder, or name a sandbox with --box or `tangle use`.",
      fix: "tangle agent prompt --help",
    });
  }
  const sandbox = await getSandbox(client, box);
  if (named || ![sandbox.id, sandbox.name].includes(text ?? "")) return sandbox;
  throw usageError(`"${text}" is the sandbox, and the prompt is missing`, {
    fix: `tangle agent prompt ${text} "<prompt>"`,
  });
}

export interface Conversation {
  runId: string;
  sandbox: Sandbox;
  /** The folder whose changes are merged in, with what `--include` brought. Unset if it began from something else. */
  source?: { path: string; include: string[] };
}

/** The latest in the project, or the one of that session. Only a session that is asked for may be missing. */
export async function findConversation(
  client: Client,
  { from = ".", session, continue: mustExist }: { from?: string; session?: string; continue: boolean },
): Promise<Conversation | undefined> {
  await requireOurEngine(client, mustExist ? "--continue" : "--session with no sandbox");
  const project = await projectOf(client, resolveUserPath(from));
  const { runs } = await call(client, "GET /v1/runs", { query: { project, kind: "prompt", session, order: "newest" } });
  const latest = runs.find(({ resultCount, status }) => resultCount > 0 || status === "running");
  if (!latest && !mustExist) return void status.info(`Starting session ${session}`);
  if (!latest) {
    const what = `There is no ${session ? `session ${session}` : "conversation"} to continue in ${project}`;
    throw new TangleError("NOT_FOUND", what, { nextStep: "Leave out --continue to start one." });
  }
  const { id: runId, results, task } = await getRun(client, latest.id);
  const result = preferredAttempt(results) ?? results.find(({ applied }) => applied) ?? results[0];
  if (latest.status === "running" || !result)
    throw new TangleError("IN_PROGRESS", `Run ${runId} is still going on`, { fix: `tangle runs wait ${runId}` });
  const sandbox = await getSandbox(client, result.sandboxId ?? "").catch((thrown) => {
    if (TangleError.from(thrown).code !== "NOT_FOUND") throw thrown;
    const advice = { cause: "its sandbox was deleted", nextStep: "Start a new one, under another name if it had one." };
    throw new TangleError("NOT_FOUND", `The conversation of run ${runId} is gone`, advice);
  });
  status.info(`Continuing: ${truncate(task, 70)}`);
  const changes = await changesOf(client, runId, result);
  if (sandbox.source?.gitRef || !(changes.sourcePath || changes.folderId)) return { runId, sandbox };
  const root = await targetOf(client, changes, undefined);
  const include = (changes.included ?? []).map((path) => join(root, path)).filter((path) => existsSync(path));
  return { runId, sandbox, source: { path: join(root, changes.workdir ?? ""), include } };
}
