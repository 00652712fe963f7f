import * as v from "valibot";
import type { Changes } from "../../contract/changes.ts";
import { TangleError } from "../../contract/errors.ts";
import type { GuestRequest } from "../../contract/guest.ts";
import type { Context } from "../engine.ts";
import { newId, type SandboxRecord } from "../store/store.ts";
import { basePack, receiveChanges } from "../workspace/changes.ts";
import type { Box } from "./box.ts";

const Captured = v.union([
  v.object({ needsBase: v.literal(true) }),
  v.object({ result: v.string(), head: v.string() }),
]);

/** Sends a git pack to the guest and waits until it has been dealt with. */
export function sendPack(
  box: Box,
  request: GuestRequest,
  pack: AsyncIterable<Uint8Array>,
  signal: AbortSignal,
): Promise<void> {
  return box.ask(request, signal, async (stream) => {
    // A guest that needs none of the pack closes early; whether it succeeded is in its answer.
    await stream.writeAll(pack).catch((error) => {
      if (!stream.signal.aborted) throw error;
    });
    await stream.next();
  });
}

/** Brings the workspace's present state into the engine's own store, where it no longer depends on the sandbox. */
export async function captureChanges({ store, signal }: Context, record: SandboxRecord, box: Box): Promise<Changes> {
  const { snapshot, dependencies } = record.blueprint;
  const excluded = [...snapshot.excluded, ...dependencies.excluded];
  const attempt = (): Promise<Omit<Changes, "id"> | undefined> =>
    box.ask({ op: "capture", base: snapshot.base, excluded }, signal, async (stream) => {
      const captured = v.parse(Captured, await stream.message());
      return "needsBase" in captured ? undefined : receiveChanges(snapshot, { ...captured, pack: stream.bytes() });
    });
  let received = await attempt();
  if (!received) {
    await sendPack(box, { op: "receive-pack" }, basePack(snapshot), signal);
    received = await attempt();
  }
  if (!received) throw new TangleError("INVALID_STATE", `The changes in ${record.name} could not be read`);
  const changes = { ...received, id: newId("chg"), applied: store.sandboxes.get(record.id)?.applied };
  store.changes.put({ id: changes.id, sandboxId: record.id, snapshot, changes });
  return changes;
}
