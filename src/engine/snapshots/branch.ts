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

/** With the same key, it makes only the children that are missing. Those that were made stay if a later one fails. */
export function branch(context: HomeContext, parent: SandboxRecord, { count, ...request }: Request, key?: string) {
  const { sandboxes, snapshots } = context.store;
  return oneAtATime(`branch ${parent.id}`, async () => {
    const children: { sandboxId: string }[] = [];
    let state: SnapshotRecord | undefined;
    let error: string | undefined;
    try {
      while (children.length < count) {
        const own = key && `branch ${parent.id} ${key} ${children.length}`;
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
