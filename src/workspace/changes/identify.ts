import { diffTrees } from "../git/objects.ts";
import { treeOf } from "../git/repository.ts";
import type { Snapshot } from "../snapshot/snapshot-types.ts";

/** The hash is of git's objects and not of a patch, whose text depends on the version of git. */
export async function identifyDiff(
  { store }: Snapshot,
  { base, result }: { base: string; result: string },
): Promise<{ sha256: string; files: number; tree: string }> {
  const git = { gitDir: store };
  const [changes, tree] = await Promise.all([diffTrees(git, base, result), treeOf(git, result)]);
  const entries = changes.map(({ path, after }) => `${after ? `${after.mode} ${after.id}` : "deleted"} ${path}\0`);
  return { sha256: Bun.SHA256.hash(entries.join(""), "hex"), files: changes.length, tree };
}
