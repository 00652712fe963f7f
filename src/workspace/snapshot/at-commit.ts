// A folder as one commit of its repository has it, with the dependencies that are installed in it now if they suit.
import { cpSync, existsSync } from "node:fs";
import { join } from "node:path";
import { TangleError } from "../../base/errors.ts";
import { findRepository, resolveCommit } from "../git/repository.ts";
import { sourceFolder } from "../source/read.ts";
import { cloneSource } from "./clone.ts";
import { describeDependencies } from "./manifests.ts";
import { type SnapshotRequest, takeSnapshot } from "./snapshot.ts";
import { includedPaths, type Snapshot } from "./snapshot-types.ts";

/** It holds nothing that came after that commit. `into` is a path for the clone, which the caller removes. */
export async function snapshotAtCommit(
  { ref, ...request }: SnapshotRequest & { source: string; ref: string },
  into: string,
): Promise<Snapshot> {
  const { source, caller = {}, signal } = request;
  const repository = await findRepository(sourceFolder(source, request), signal);
  const commit = repository && !ref.startsWith("-") && (await resolveCommit(repository.git, ref));
  if (!commit) throw new TangleError("SOURCE_INVALID", `${source} has no commit ${ref}`);
  const { workTree } = repository.git;
  const accessTo = async (url: string) => ({ url, caller });
  const [own, warnings] = await Promise.all([
    takeSnapshot(request),
    cloneSource({ url: workTree, ref: commit, into, signal, accessTo, withLargeFiles: true }),
  ]);
  const root = own.sourcePath ?? source;
  const inClone = join(into, root.slice(workTree.length));
  const included = includedPaths(own);
  for (const path of included) cpSync(join(root, path), join(inClone, path), { recursive: true });
  const folder = join(inClone, own.workdir ?? "");
  if (!existsSync(folder)) throw new TangleError("SOURCE_INVALID", `Commit ${ref} has no ${source}`);
  const include = included.map((path) => join(inClone, path));
  const taken = await takeSnapshot({ ...request, source: folder, include, ephemeral: true });
  const cloned = { ...taken, warnings, sourcePath: join(workTree, taken.origin?.prefix.slice(0, -1) ?? "") };
  const [then, now] = await Promise.all([cloned, own].map((one) => describeDependencies(one, one.base)));
  // With no way to install its own, such as for a hand-made Python environment, today's are the best there are.
  if (then?.manifestHash !== now?.manifestHash && then?.defaultCommand) return cloned;
  const excluded = [...new Set([...cloned.excluded, ...own.excluded])];
  return { ...cloned, dependencyLayer: own.dependencyLayer, excluded };
}
