// What runs and fleets do to a whole sandbox, whether or not it is started.
import type { Changes } from "../../api/changes.ts";
import { packFor } from "../../workspace/changes/store.ts";
import type { Context, SandboxContext } from "../engine.ts";
import type { ChangesRecord, SandboxRecord } from "../store/store.ts";
import { endTerminals } from "../terminals/index.ts";
import { captureChanges } from "./capture.ts";

export const captureSandbox = (context: SandboxContext, sandbox: SandboxRecord): Promise<Changes> =>
  context.pool.use(sandbox, context.caller, (box) => captureChanges(context, sandbox, box));

/** Makes a sandbox's files those of saved changes. The reset would leave untracked files, so `remove` names them. */
export async function restoreChanges(
  { pool, caller, signal }: SandboxContext,
  sandbox: SandboxRecord,
  { snapshot, changes }: ChangesRecord,
  remove: string[] = [],
): Promise<void> {
  await pool.use(sandbox, caller, (box) =>
    box.feed({ op: "restore", commit: changes.result, remove }, packFor(snapshot, changes.result), signal),
  );
}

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
