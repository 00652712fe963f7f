import * as v from "valibot";
import type { Changes } from "../../contract/changes.ts";
import { TangleError } from "../../contract/errors.ts";
import type { Context } from "../engine.ts";
import { newId, type SandboxRecord } from "../store/store.ts";
import { basePack, receiveChanges } from "../workspace/changes.ts";
import type { Box } from "./box.ts";

const Captured = v.union([
  v.object({ needsBase: v.literal(true) }),
  v.object({ result: v.string(), head: v.string() }),
]);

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
    await box.feed({ op: "receive-pack" }, basePack(snapshot), signal);
    received = await attempt();
  }
  if (!received) throw new TangleError("INVALID_STATE", `The changes in ${record.name} could not be read`);
  const changes = { ...received, id: newId("chg"), applied: store.sandboxes.get(record.id)?.applied };
  store.changes.put({ id: changes.id, sandboxId: record.id, snapshot, changes });
  return changes;
}
