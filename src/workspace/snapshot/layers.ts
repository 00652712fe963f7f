// A layer is a folder that never changes. It holds `workspace/`, and one from set-up may hold `home/` too.
// A delta lies on a whole layer, whose name begins its own, and lists the paths of that one which are gone.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { tryRead } from "../../base/try-read.ts";
import { within } from "../tree/paths.ts";

export const REMOVED_LIST = "removed.json";

export const gitDirOf = (layer: string): string => join(layer, "workspace/.git");

/** The layer, after the one that it lies on. */
export function withWholeLayer(layer: string | undefined): string[] {
  const whole = /^(.*-[\da-f]{20})-[\da-f]{20}$/s.exec(layer ?? "")?.[1];
  return [whole ?? [], layer ?? []].flat();
}

/** Workspace paths. */
export const removedBy = (layer: string): string[] =>
  tryRead(() => JSON.parse(readFileSync(join(layer, REMOVED_LIST), "utf8"))) ?? [];

export const layerHas = (layer: string | undefined, path: string): boolean =>
  withWholeLayer(layer).some((one) => existsSync(join(one, "workspace", path))) &&
  !within(removedBy(layer ?? ""))(path);

/** What to copy, in order, where layers cannot be mounted. */
export function foldersToCopy(layers: string[], part: string): { root: string; skip(path: string): boolean }[] {
  const removed = layers.map((layer) => (part === "workspace" ? removedBy(layer) : []));
  return layers
    .map((layer, at) => ({ root: join(layer, part), skip: within(removed.slice(at + 1).flat()) }))
    .filter(({ root }) => existsSync(root));
}
