// Several sandboxes from one's present state.
import type { CreateSandbox } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import { oneAtATime } from "../../base/one-at-a-time.ts";
import { SILENT } from "../../drivers/driver.ts";
import type { HomeContext } from "../engine.ts";
import { createSandbox } from "../sandboxes/create.ts";
import type { SandboxRecord, SnapshotRecord } from "../store/store.ts";
import { deleteSnapshot, save } from "./snapshots.ts";

type Request = Pick<CreateSandbox, "env" | "metadata"> & { count: number };

/** The same key gives the same children. Those that were made stay if a later one fails. */
export function branch(context: HomeContext, parent: SandboxRecord, { count, ...request }: Request, key?: string) {
  const { sandboxes, snapshots } = context.store;
  const keyOf = (index: number): string => `branch ${parent.id} ${key} ${index}`;
  return oneAtATime(`branch ${parent.id}`, async () => {
    const children: { sandboxId: string }[] = [];
    let state: SnapshotRecord | undefined;
    let error: string | undefined;
    const madeUnder = (index: number): boolean => Boolean(key && sandboxes.latest("idempotencyKey", keyOf(index)));
    const earlier = Array.from({ length: count }, (_, index) => madeUnder(index));
    if (earlier.includes(true) && earlier.includes(false)) {
      throw new TangleError("CONFLICT", `That key has only some of ${count} branches`, {
        cause: "the rest would start from the sandbox as it is now, and so differ",
        nextStep: "Use a new key.",
      });
    }
    try {
      while (children.length < count) {
        const own = key && keyOf(children.length);
        let child = own ? sandboxes.latest("idempotencyKey", own) : undefined;
        if (!child) {
          state ??= snapshots.put(await save(context, parent, ["branch"]));
          child = await createSandbox(
            context,
            { ...request, fromSnapshot: state.id, parentId: parent.id },
            SILENT,
            own,
          );
        }
        children.push({ sandboxId: child.id });
      }
    } catch (thrown) {
      if (children.length === 0) throw thrown;
      error = TangleError.from(thrown).summary;
    } finally {
      if (state) await deleteSnapshot(context, state);
    }
    return { children, fork: { requestedCount: count, materializedCount: children.length, complete: !error, error } };
  });
}
