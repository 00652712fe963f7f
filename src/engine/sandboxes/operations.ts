// What runs and fleets do to a whole sandbox, whether or not it is started.
import type { Changes } from "../../api/changes.ts";
import type { Context, SandboxContext } from "../engine.ts";
import type { ChangesRecord, SandboxRecord } from "../store/store.ts";
import { endTerminals } from "../terminals/index.ts";
import { captureChanges, restoreWorkspace } from "./capture.ts";

export const captureSandbox = (context: SandboxContext, sandbox: SandboxRecord): Promise<Changes> =>
  context.pool.use(sandbox, context.caller, (box) => captureChanges(context, sandbox, box));

/** Makes a sandbox's files those of saved changes. */
export const restoreChanges = (
  { store, pool, caller, signal }: SandboxContext,
  sandbox: SandboxRecord,
  { changes }: ChangesRecord,
): Promise<void> =>
  pool.use(sandbox, caller, (guest) =>
    restoreWorkspace(guest, store.sandboxes.get(sandbox.id) ?? sandbox, { commit: changes.result }, signal),
  );

/** Its turns and terminals are ended first, so that each is told the cause. */
export async function deleteSandbox(
  { turns, pool, caller }: Pick<Context, "turns" | "pool" | "caller">,
  sandbox: SandboxRecord,
  cause: string,
): Promise<void> {
  await turns.cancel(sandbox.id, cause);
  await endTerminals(sandbox.id, cause);
  await pool.remove(sandbox, caller);
}
