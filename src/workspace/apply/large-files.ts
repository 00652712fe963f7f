// Git LFS does not run in a sandbox, so a file that git checks out there is only a pointer.
import { copyFileSync, existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { filtersOf } from "../git/filters.ts";
import { MAX_POINTER_BYTES, pointedAt } from "../git/lfs.ts";
import { isRegular } from "../git/objects.ts";
import type { FoundRepository } from "../git/repository.ts";
import type { Contents } from "./contents.ts";
import type { Histories } from "./plan.ts";

/** Puts the content from the user's store in place of each such pointer. Returns the files that it has none for. */
export async function followPointers(
  contents: Contents,
  repository: FoundRepository | undefined,
  histories: Histories,
): Promise<string[]> {
  const store = repository && join(repository.commonDir, "lfs/objects");
  if (!store || !existsSync(store)) return [];
  const { git, prefix } = repository;
  const filters = await filtersOf(
    git,
    Array.from(histories.keys(), (path) => prefix + path),
  );
  const lacking: string[] = [];
  for (const [path, history] of [...histories].filter(([path]) => filters.get(prefix + path) === "lfs")) {
    const sides = (["applied", "result"] as const).filter((side) => history[side]?.id !== history.base?.id);
    await contents.extract(sides.map((side) => history[side]));
    for (const side of sides) {
      const version = history[side];
      if (!isRegular(version) || statSync(contents.fileOf(version)).size > MAX_POINTER_BYTES) continue;
      const oid = pointedAt(readFileSync(contents.fileOf(version), "latin1"));
      const file = oid && join(store, oid.slice(0, 2), oid.slice(2, 4), oid);
      if (file && existsSync(file)) {
        const copy = join(contents.scratch, "large");
        copyFileSync(file, copy);
        history[side] = { ...version, id: contents.take(copy) };
      } else if (file && side === "result") lacking.push(path);
    }
  }
  return lacking;
}
