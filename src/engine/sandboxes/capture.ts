import * as v from "valibot";
import type { Changes } from "../../contract/changes.ts";
import { TangleError } from "../../contract/errors.ts";
import { MAX_LEFT_OUT } from "../../contract/git/transfer.ts";
import type { Context } from "../engine.ts";
import { type ChangesRecord, newId, type SandboxRecord } from "../store/store.ts";
import { basePack, receiveChanges } from "../workspace/changes.ts";
import { leftOutNotes } from "../workspace/notes.ts";
import type { Box } from "./box.ts";

const Names = v.array(v.pipe(v.string(), v.maxLength(4096)));
const LeftOut = v.object({ branches: v.pipe(Names, v.maxLength(MAX_LEFT_OUT)), stashes: v.number(), edited: Names });
const Captured = v.union([
  v.object({ needsBase: v.literal(true) }),
  v.object({ result: v.string(), head: v.string(), leftOut: LeftOut }),
]);

type Received = Omit<Changes, "id"> & { head: string };

/** Brings the workspace's present state into the engine's own store, where it no longer depends on the sandbox. */
export async function readWorkspace(
  { store, signal }: Context,
  record: SandboxRecord,
  box: Box,
  known?: ChangesRecord,
): Promise<Received> {
  const { snapshot, dependencies } = record.blueprint;
  const profileFiles = store.sandboxes.get(record.id)?.profileFiles ?? [];
  const excluded = [...snapshot.excluded, ...dependencies.excluded, ...profileFiles];
  const watched = { ...snapshot.included, ...dependencies.unignored };
  const attempt = (): Promise<Received | undefined> =>
    box.ask({ op: "capture", base: snapshot.base, excluded, watched }, signal, async (stream) => {
      const captured = v.parse(Captured, await stream.message());
      if ("needsBase" in captured) return undefined;
      const notes = leftOutNotes(captured.leftOut, record.name);
      const isKnown = known?.changes.result === captured.result && known.head === captured.head;
      const changes = isKnown ? known.changes : await receiveChanges(snapshot, { ...captured, pack: stream.bytes() });
      return { ...changes, notes, head: captured.head };
    });
  let received = await attempt();
  if (!received) {
    await box.feed({ op: "receive-pack" }, basePack(snapshot), signal);
    received = await attempt();
  }
  if (!received) throw new TangleError("INVALID_STATE", `The changes in ${record.name} could not be read`);
  return received;
}

export async function captureChanges(context: Context, record: SandboxRecord, box: Box): Promise<Changes> {
  const { store } = context;
  const { snapshot } = record.blueprint;
  const { head, ...received } = await readWorkspace(context, record, box);
  const changes = { ...received, id: newId("chg"), applied: store.sandboxes.get(record.id)?.applied };
  store.changes.put({ id: changes.id, sandboxId: record.id, snapshot, changes, head });
  return changes;
}
