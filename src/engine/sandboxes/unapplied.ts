import { TangleError } from "../../base/errors.ts";
import { plural } from "../../base/format.ts";
import type { SandboxContext } from "../engine.ts";
import type { SandboxRecord } from "../store/store.ts";
import { readWorkspace } from "./capture.ts";

/**
 * What the user would lose with a stopped sandbox, which is started to look. What cannot be read counts as work.
 * `keptElsewhere` are commits that a run holds copies of.
 */
export async function unappliedWorkIn(
  context: SandboxContext,
  sandbox: SandboxRecord,
  keptElsewhere: readonly string[] = [],
): Promise<string | undefined> {
  const { store, pool, caller, signal } = context;
  const saved = store.changes.where("sandboxId", sandbox.id);
  try {
    const { base, result, files, notes } = await pool.inspect(sandbox, caller, (guest) =>
      readWorkspace(context, sandbox, guest, saved.at(-1)),
    );
    if (notes?.length) {
      return `${sandbox.name} has work that its diff leaves out, such as an ignored file, a branch or a stash: see tangle sandbox diff ${sandbox.id} --stat`;
    }
    const taken = saved.filter((one) => one.taken).map(({ changes }) => changes.result);
    if ([base, sandbox.applied, ...taken, ...keptElsewhere].includes(result)) return undefined;
    return files.length > 0 ? `${plural(files.length, "changed file")} not applied` : "commits not applied";
  } catch (thrown) {
    signal.throwIfAborted();
    return `its work could not be read: ${TangleError.from(thrown).summary}`;
  }
}
