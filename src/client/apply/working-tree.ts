// Decides what each of the user's files becomes. Nothing is written until all of it is known to be safe.
import { readlinkSync, type Stats } from "node:fs";
import { TangleError } from "../../contract/errors.ts";
import {
  diffTrees,
  type Edits,
  editIndex,
  listIndex,
  MODE,
  sameVersion,
  type Version,
} from "../../contract/git/objects.ts";
import type { Repository } from "../../contract/git/repository.ts";
import { addToIndex } from "../../contract/git/stage.ts";
import { fold } from "../../contract/git/unsafe-paths.ts";
import { ancestorsOf, nameOf, namePaths, onDisk, parentOf } from "../../contract/tree/paths.ts";
import { namesIn, statAt, walkTree } from "../../contract/tree/walk.ts";
import { readLinkBlob, refuseEscapingLinks, refuseUnsafe, refuseUnsafePaths } from "./guard.ts";
import { type FileHistory, mergeFile } from "./merge.ts";
import { type ApplyRequest, targetFolder, withChanges } from "./unpack-changes.ts";
import { writeEdits } from "./write.ts";

type Histories = Map<string, FileHistory>;
type Look = (path: string) => Stats | undefined;

/** Merges the changes into the target's files: all of them, or none. Returns the paths that it changed. */
export async function applyToWorkingTree(request: ApplyRequest): Promise<{ files: string[] }> {
  const root = targetFolder(request.target);
  return withChanges(request, async (repository) => {
    const git = { ...repository, workTree: root };
    const histories = await readHistories(git, request.changes);
    refuseUnsafePaths([...histories.keys()]);
    const look = exactLook(root);
    const current = await hashCurrent(git, histories, look, request.changes.base);

    const edits: Edits = new Map();
    const conflicts: string[] = [];
    for (const [path, history] of histories) {
      const merged = await mergeFile(git, current.get(path), history);
      if (merged === "conflict") conflicts.push(path);
      else if (!sameVersion(merged, current.get(path))) edits.set(path, merged);
    }

    const written = [...edits.keys()].filter((path) => edits.get(path));
    const staysLink = (path: string): boolean => !histories.has(path) && look(path)?.isSymbolicLink() === true;
    const throughLinks = [...written, ...conflicts].filter((path) => ancestorsOf(path).some(staysLink));
    refuseUnsafe(throughLinks, "They would be written through a symbolic link");
    await guardLinks(git, root, histories, edits);
    refuseConflicts([...conflicts, ...(await findObstacles(root, written, edits, look))]);

    if (edits.size > 0) await writeEdits(git, root, edits, new Set(current.keys()));
    return { files: [...edits.keys()].sort() };
  });
}

async function readHistories(git: Repository, { base, result, applied }: ApplyRequest["changes"]): Promise<Histories> {
  // A submodule's entry is only a commit's id: there is no file to write for it.
  const file = (version?: Version): Version | undefined => (version?.mode === MODE.submodule ? undefined : version);
  const histories: Histories = new Map();
  for (const { path, before, after } of await diffTrees(git, base, result)) {
    histories.set(path, { base: file(before), applied: file(before), result: file(after) });
  }
  for (const { path, before, after } of applied ? await diffTrees(git, base, applied) : []) {
    histories.set(path, { base: file(before), result: file(before), ...histories.get(path), applied: file(after) });
  }
  return histories;
}

/** Sees only what has exactly this path: nothing through a link, and not `Readme` for `README` on macOS. */
function exactLook(root: string): Look {
  const listings = new Map<string, Set<string>>();
  const look: Look = (path) => {
    const folder = parentOf(path);
    if (!listings.has(folder)) {
      const names = !folder || look(folder)?.isDirectory() ? namesIn(root, folder) : [];
      listings.set(folder, new Set(names.map((name) => name.normalize())));
    }
    return listings.get(folder)?.has(nameOf(path).normalize()) ? statAt(root, path) : undefined;
  };
  return look;
}

/** The user's files as git would store them, with line endings converted as they were for the snapshot. */
async function hashCurrent(
  git: Repository,
  histories: Histories,
  look: Look,
  anyId: string,
): Promise<Map<string, Version>> {
  const present = [...histories.keys()].filter((path) => look(path)?.isFile() || look(path)?.isSymbolicLink());
  // Under `text=auto`, git leaves CRLF alone in a file that the index has with CRLF.
  await editIndex(git, new Map(present.map((path) => [path, histories.get(path)?.base])), anyId);
  await addToIndex(git, present);
  return listIndex(git);
}

/** Checks links applied earlier too, because a new link can change where an old one leads. */
async function guardLinks(git: Repository, root: string, histories: Histories, edits: Edits): Promise<void> {
  const links = [...histories].filter(([, { result }]) => result?.mode === MODE.link).map(([path]) => path);
  const newLinks = new Map([...edits].filter(([, to]) => to?.mode === MODE.link).map(([path, to]) => [fold(path), to]));
  await refuseEscapingLinks(links, async (path) => {
    const planned = edits.has(path) ? edits.get(path) : newLinks.get(fold(path));
    if (planned?.mode === MODE.link) return readLinkBlob(git, planned);
    const isReplaced = [...ancestorsOf(path), path].some((at) => edits.has(at));
    return !isReplaced && statAt(root, path)?.isSymbolicLink() ? readlinkSync(onDisk(root, path)) : undefined;
  });
}

/** The user's own files, ignored ones included, that lie where a new file or its folder must go. */
async function findObstacles(root: string, written: string[], edits: Edits, look: Look): Promise<string[]> {
  const obstacles: string[] = [];
  for (const path of written) {
    const stats = look(path);
    obstacles.push(...ancestorsOf(path).filter((at) => look(at)?.isDirectory() === false && !edits.has(at)));
    if (stats?.isDirectory()) {
      for await (const entry of walkTree(root, { paths: [path] })) {
        if (!entry.stats.isDirectory() && !edits.has(entry.path)) obstacles.push(entry.path);
      }
    } else if (stats && !stats.isFile() && !stats.isSymbolicLink()) obstacles.push(path);
  }
  return obstacles;
}

function refuseConflicts(paths: string[]): void {
  const files = [...new Set(paths)].sort();
  if (files.length === 0) return;
  throw new TangleError(
    "APPLY_CONFLICT",
    `Nothing was applied: the changes conflict with yours in ${namePaths(files)}`,
    {
      cause: "These files changed on both sides since the sandbox was made, or lie where the agent's files must go.",
      nextStep: "Apply with --branch <name> and merge that, or set your own changes aside and apply again.",
      details: { files },
    },
  );
}
