import * as v from "valibot";
import type { Changes } from "../../api/changes.ts";
import { TangleError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import { Captured } from "../../channel/capture.ts";
import { basePack, receiveChanges } from "../../workspace/changes/store.ts";
import type { Context } from "../engine.ts";
import type { ChangesRecord, SandboxRecord } from "../store/store.ts";
import type { Guest } from "./guest.ts";
import { leftOutNotes } from "./left-out-notes.ts";

type Received = Omit<Changes, "id"> & { head: string };

/** Brings the workspace's present state into the engine's own store, where it no longer depends on the sandbox. */
export async function readWorkspace(
  { store, signal }: Pick<Context, "store" | "signal">,
  record: SandboxRecord,
  guest: Guest,
  known?: ChangesRecord,
): Promise<Received> {
  const { snapshot, dependencies } = record.template;
  const { profileFiles = [], overflowBytes } = store.sandboxes.get(record.id) ?? {};
  const excluded = [...snapshot.excluded, ...dependencies.excluded, ...profileFiles];
  const watched = { ...snapshot.included, ...dependencies.unignored };
  const attempt = (): Promise<Received | undefined> =>
    guest.ask({ op: "capture", base: snapshot.base, excluded, watched, overflowBytes }, signal, async (stream) => {
      const captured = v.parse(Captured, await stream.message());
      if ("needsBase" in captured) return undefined;
      const notes = leftOutNotes(captured.leftOut, record.id);
      const isClearedUp = captured.leftOut.overflow.length === 0 && captured.leftOut.commits.length === 0;
      if (overflowBytes && isClearedUp) store.sandboxes.update(record.id, { overflowBytes: undefined });
      const isKnown = known?.changes.result === captured.result && known.head === captured.head;
      const changes = isKnown ? known.changes : await receiveChanges(snapshot, { ...captured, pack: stream.bytes() });
      return { ...changes, notes, head: captured.head };
    });
  let received = await attempt();
  if (!received) {
    await guest.feed({ op: "receive-pack" }, basePack(snapshot), signal);
    received = await attempt();
  }
  if (!received) throw new TangleError("INVALID_STATE", `The changes in ${record.name} could not be read`);
  return received;
}

export async function captureChanges(
  context: Pick<Context, "store" | "signal">,
  record: SandboxRecord,
  guest: Guest,
): Promise<Changes> {
  const { store } = context;
  const { snapshot } = record.template;
  const last = store.changes.latest("sandboxId", record.id);
  const { head, midTurn, ...received } = await readWorkspace(context, record, guest, last);
  const changes = { ...received, id: newId("chg"), applied: store.sandboxes.get(record.id)?.applied };
  store.changes.put({ id: changes.id, sandboxId: record.id, snapshot, changes, head });
  return changes;
}
