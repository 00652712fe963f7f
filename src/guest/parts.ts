// Lists the workspace or the home folder for a snapshot, packs what differs from its layers, and clears it for one.
import { chmodSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Listing } from "../channel/listing.ts";
import { FILLED_MARK, type Layout, type Part } from "../channel/protocol.ts";
import type { Stream } from "../channel/stream.ts";
import { packTrees } from "../workspace/tree/archive.ts";
import { ancestorsOf, onDisk, parentOf } from "../workspace/tree/paths.ts";
import { removeTree } from "../workspace/tree/remove.ts";
import { unlocker } from "../workspace/tree/unlock.ts";
import { statAt, walkTree } from "../workspace/tree/walk.ts";
import { scratchIn } from "./workspace/agent-repository.ts";

/** Of our own folder in the home, only the conversations are the sandbox's state. */
const OURS = /^\.tangle\/(?!sessions(\/|$))/;

const skipIn =
  (part: Part) =>
  (path: string): boolean =>
    part === "home" && OURS.test(path);

/** A file is fresh unless the layers have it as it is. In doubt it is fresh, which only costs room. */
export async function listPart(part: Part, layout: Layout): Promise<Listing> {
  const upper = layout.upper && join(dirname(layout.upper), part);
  // With no overlay, an image may have put files in the home that no layer has.
  const filledAtMs = part === "home" ? 0 : (statAt(layout.home, FILLED_MARK)?.mtimeMs ?? 0);
  const [listing, touched, moved]: [Listing, Set<string>, Set<string>] = [[], new Set(), new Set()];
  if ((statAt(layout[part], "")?.ctimeMs ?? 0) >= filledAtMs) touched.add("");
  using locks = unlocker(layout[part]);
  for await (const { path, stats } of walkTree(layout[part], { skip: skipIn(part) })) {
    locks.open({ path, stats });
    const parent = parentOf(path);
    const isWritten = stats.ctimeMs >= filledAtMs || stats.ctimeMs === stats.mtimeMs;
    const isFresh = upper
      ? (!parent || touched.has(parent)) && Boolean(statAt(upper, path))
      : isWritten || moved.has(parent);
    if (isFresh && stats.isDirectory()) {
      touched.add(path);
      // Moving a folder leaves the times of its files as they were.
      if (touched.has(parent)) moved.add(path);
    }
    listing.push([path, stats.isDirectory(), isFresh]);
  }
  return listing;
}

const readPaths = async (stream: Stream): Promise<string[]> => JSON.parse(await stream.text());

/** Takes a list of paths as JSON, and answers with a tar of just those. */
export async function packPaths(part: Part, layout: Layout, stream: Stream): Promise<void> {
  const wanted = new Set(await readPaths(stream));
  using locks = unlocker(layout[part]);
  await stream.writeAll(packTrees([{ root: layout[part], open: locks.open, skip: (path) => !wanted.has(path) }]));
}

export async function removePaths(part: Part, layout: Layout, stream: Stream): Promise<void> {
  const root = layout[part];
  for (const path of await readPaths(stream)) {
    for (const folder of ["", ...ancestorsOf(path)]) {
      const { mode = 0o700 } = statAt(root, folder) ?? {};
      const needed = folder === parentOf(path) ? 0o300 : 0o100;
      if ((mode & needed) !== needed) chmodSync(onDisk(root, folder), mode | 0o700);
    }
    await removeTree(root, path);
  }
  // It borrows objects that may just have gone.
  if (part === "workspace") await removeTree(scratchIn(layout.home));
}
