// Looking at the user's folder before writing to it.
import type { Stats } from "node:fs";
import { TangleError } from "../../base/errors.ts";
import type { Edits } from "../git/objects.ts";
import { ancestorsOf, nameOf, namePaths, parentOf } from "../tree/paths.ts";
import { stampOf } from "../tree/stamp.ts";
import { namesIn, statAt, walkTree } from "../tree/walk.ts";
import type { Contents, Reading } from "./contents.ts";

/** Long enough for an editor to finish a save that it has begun. */
export const SAVE_MS = 20;
const MAX_LOOKS = 10;

/** Sees only what has exactly its path: nothing through a link, and not `Readme` for `README` on macOS. */
export class TargetFiles {
  /** The paths that `read` was given, as they were then. */
  readonly readings = new Map<string, Reading>();
  private readonly listings = new Map<string, Set<string>>();

  constructor(readonly root: string) {}

  has(path: string): boolean {
    const folder = parentOf(path);
    if (!this.listings.has(folder)) {
      const names = !folder || this.stat(folder)?.isDirectory() ? namesIn(this.root, folder) : [];
      this.listings.set(folder, new Set(names.map((name) => name.normalize())));
    }
    return this.listings.get(folder)?.has(nameOf(path).normalize()) === true;
  }

  stat(path: string): Stats | undefined {
    return this.has(path) ? statAt(this.root, path) : undefined;
  }

  async read(contents: Contents, paths: Iterable<string>, force: boolean): Promise<Map<string, Reading>> {
    for (const path of paths) {
      this.readings.set(path, this.has(path) ? await contents.read(this.root, path, force) : { stamp: "" });
    }
    return this.readings;
  }

  /** The user's own files, ignored ones included, that lie where a new file or its folder must go. */
  async findObstacles(edits: Edits): Promise<string[]> {
    const obstacles: string[] = [];
    for (const [path, version] of edits) {
      if (!version || this.readings.get(path)?.version) continue;
      const stats = this.stat(path);
      obstacles.push(...ancestorsOf(path).filter((at) => this.stat(at)?.isDirectory() === false && !edits.has(at)));
      if (stats?.isDirectory()) {
        for await (const entry of walkTree(this.root, { paths: [path] })) {
          if (!entry.stats.isDirectory() && !edits.has(entry.path)) obstacles.push(entry.path);
        }
      } else if (stats && !stats.isFile() && !stats.isSymbolicLink()) obstacles.push(path);
    }
    return obstacles;
  }

  /** Waits to see whether the paths change again: a file caught in the middle of a save may only seem to conflict. */
  async isWorthAnotherLook(looks: number, paths: string[]): Promise<boolean> {
    if (looks >= MAX_LOOKS) return false;
    await Bun.sleep(SAVE_MS);
    const now = new TargetFiles(this.root);
    return paths.every((path) => this.readings.has(path) && stampOf(now.stat(path)) !== this.readings.get(path)?.stamp);
  }
}

export type Action = "apply" | "undo";

export function conflictError(action: Action, paths: string[]): TangleError {
  const files = [...new Set(paths)].sort();
  if (action === "undo") {
    return new TangleError("APPLY_CONFLICT", `Nothing was undone, because of your edits to ${namePaths(files)}`, {
      cause: "They overlap what was applied, or lie where a file has to go back.",
      nextStep: "Take those edits back or copy them elsewhere, then undo again.",
      details: { files },
    });
  }
  const what = `Nothing was applied: the changes conflict with yours in ${namePaths(files)}`;
  return new TangleError("APPLY_CONFLICT", what, {
    cause: "These files changed on both sides since the sandbox was made, or lie where the agent's files must go.",
    nextStep:
      "Apply with --branch <name>, commit your own changes and merge that branch. Or set them aside, and apply again.",
    details: { files },
  });
}
