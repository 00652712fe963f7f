// Lanes: the sandboxes that a run's steps work in. Any of them can be made again from a checkpoint.

import type {
  Checkpoint,
  CommandResult,
  LaneCommand,
  LaneState,
  PrepareLane,
  TakeCheckpoint,
} from "../../api/graph/run-api.ts";
import { lastWords } from "../../api/graph/run-api.ts";
import { TangleError } from "../../base/errors.ts";
import { inSeconds, withDeadline } from "../../engine/deadline.ts";
import type { Context } from "../../engine/engine.ts";
import type { Box } from "../../engine/sandboxes/box.ts";
import { readWorkspace } from "../../engine/sandboxes/capture.ts";
import { Job } from "../../engine/sandboxes/job.ts";
import { bufferOutput } from "../../engine/sandboxes/output.ts";
import { findChanges, resultOn } from "../../engine/store/changes.ts";
import { newId, type SandboxRecord } from "../../engine/store/store.ts";
import { packFor } from "../../workspace/changes/store.ts";
import { restoreConversation, saveConversation } from "./conversations.ts";
import { leftOutOf } from "./left-out.ts";
import { type GraphRunRecord, type Lane, removeLane } from "./records.ts";

const KEPT_OUTPUT_BYTES = 256 * 1024;

export type LaneRecord = SandboxRecord & { lane: Lane };

export const lookUpLane = ({ store }: Context, run: GraphRunRecord, name: string | undefined): LaneRecord | undefined =>
  store.sandboxes.where("runId", run.id).find(({ lane }) => lane?.name === name) as LaneRecord | undefined;

export function findLane(context: Context, run: GraphRunRecord, name: string): LaneRecord {
  const sandbox = lookUpLane(context, run, name);
  if (sandbox) return sandbox;
  throw new TangleError("SANDBOX_LOST", `A sandbox of run ${run.id} was deleted while a step used it`);
}

const note = ({ store }: Context, { id, lane }: LaneRecord, news: Partial<Lane>): void =>
  store.sandboxes.update(id, { lane: Object.assign(lane, news) });

function newLane(context: Context, run: GraphRunRecord, name: string): LaneRecord {
  const { id: runId, template, source, baseId } = run;
  const lane = { runId, checkpoint: baseId, clean: true };
  const fresh = { id: newId("sbx"), createdAt: new Date().toISOString(), template, source, lane };
  const unused = lookUpLane(context, run, undefined) ?? fresh;
  const named = { ...unused, name: `${runId}-${name}`, lane: { ...unused.lane, name } };
  context.store.sandboxes.put(named);
  return named;
}

/** Ignored files stay, so that what earlier steps installed or built is still there. */
async function setFiles(context: Context, sandbox: LaneRecord, changesId: string): Promise<void> {
  const { pool, caller, signal } = context;
  const { snapshot } = sandbox.template;
  const restore = (box: Box, commit: string, head?: string): Promise<void> =>
    box.feed({ op: "restore", commit, head, remove: [] }, packFor(snapshot, commit), signal);
  const { clean, checkpoint } = sandbox.lane;
  note(context, sandbox, { clean: false });
  // Starting it shows whether its files are still there.
  if (clean && checkpoint === changesId) return pool.use(sandbox, caller, async () => {});
  // Nothing that an interrupted step started may go on writing.
  if (!clean) await pool.stop(sandbox.id, "its step starts again");
  await pool.use(sandbox, caller, async (box) => {
    // Git removes only the files that it tracks, so it is first made to track all that are there.
    const present = clean
      ? resultOn(context, snapshot, checkpoint)
      : (await readWorkspace(context, sandbox, box)).result;
    if (present !== snapshot.base) await restore(box, present);
    await restore(box, resultOn(context, snapshot, changesId), findChanges(context, changesId).head);
  });
  note(context, sandbox, { checkpoint: changesId });
}

/** Removes a lane that its run has finished with, unless it has work that no checkpoint holds. */
export async function releaseLane(context: Context, sandbox: LaneRecord): Promise<void> {
  if (leftOutOf(context.store, sandbox.id).length === 0) return removeLane(context, sandbox);
  // Its name is free again, and it stays until the run is deleted.
  note(context, sandbox, { name: sandbox.id });
  await context.turns.cancel(sandbox.id, "its run went on without it");
  await context.pool.stop(sandbox.id, "its run went on without it");
}

export async function prepareLane(
  context: Context,
  run: GraphRunRecord,
  name: string,
  request: PrepareLane,
): Promise<LaneRecord> {
  const { changesId, conversationId } = request;
  resultOn(context, run.template.snapshot, changesId);
  const used = lookUpLane(context, run, name);
  const sandbox = used ?? newLane(context, run, name);
  try {
    await setFiles(context, sandbox, changesId);
  } catch (error) {
    if (!used || context.signal.aborted) throw error;
    // A step can leave its repository beyond repair.
    await releaseLane(context, used);
    return prepareLane(context, run, name, request);
  }
  if (conversationId) {
    await context.pool.use(sandbox, context.caller, (box) =>
      restoreConversation(context, { run, sandbox, box }, conversationId),
    );
  }
  return sandbox;
}

export function takeCheckpoint(
  context: Context,
  run: GraphRunRecord,
  sandbox: LaneRecord,
  { sessionId, midway }: TakeCheckpoint,
): Promise<Checkpoint> {
  return context.pool.use(sandbox, context.caller, async (box) => {
    const before = findChanges(context, sandbox.lane.checkpoint);
    const { head, notes = [], ...received } = await readWorkspace(context, sandbox, box, before);
    // What was left out is this lane's, while any lane may be set to the checkpoint.
    if (notes.join() !== leftOutOf(context.store, sandbox.id).join()) {
      const changes = { ...received, notes, id: newId("chg") };
      context.store.changes.put({ id: changes.id, sandboxId: sandbox.id, snapshot: before.snapshot, changes, head });
    }
    const isSame = before.changes.result === received.result && before.head === head;
    const id = isSame ? before.id : newId("chg");
    if (!isSame) context.store.changes.put({ ...before, id, head, changes: { ...received, id } });
    // The next step is not handed a repository that this one removed.
    const hasRepository = (await Job.shell(box, "test -f .git/HEAD").wait(() => {}, context.signal)) === 0;
    note(context, sandbox, { checkpoint: id, clean: hasRepository && !midway });
    const conversationId = sessionId && (await saveConversation(context, { run, sandbox, box }, sessionId));
    return { changesId: id, conversationId };
  });
}

/** Its result is stored before it is sent, so a client that is killed just then need not run it again. */
export function runInLane(context: Context, sandbox: LaneRecord, request: LaneCommand): Promise<CommandResult> {
  const { id, command, stdin, env, timeoutMs } = request;
  const output = bufferOutput(KEPT_OUTPUT_BYTES);
  const expired = (): TangleError =>
    new TangleError("TIMEOUT", `The command did not finish in ${inSeconds(timeoutMs)}`, {
      cause: lastWords(output.read()),
    });
  return context.pool.use(sandbox, context.caller, async (box) => {
    const job = Job.shell(box, command, { env: { CI: box.env.CI ?? "1", ...env }, stdin: true });
    // A command need not read its task.
    job.write(Buffer.from(stdin)).then(
      () => job.endInput(),
      () => {},
    );
    const exitCode = await withDeadline(context.signal, timeoutMs, expired, (signal) => job.wait(output.add, signal));
    const result = { ok: exitCode === 0, exitCode, ...output.read() };
    note(context, sandbox, { command: { id, result } });
    return result;
  });
}

export async function settleLane({ turns, store }: Context, { id, lane }: LaneRecord): Promise<LaneState> {
  await turns.cancel(id, "its run went on without it");
  const executions = store.executions.where("sandboxId", id);
  return {
    sandboxId: id,
    command: lane.command,
    turns: executions.map(({ id, status, answered, usage, costUsd }) => {
      const completed = status === "completed" || (status === "interrupted" && answered === true);
      return { id, completed, usage, costUsd };
    }),
  };
}
