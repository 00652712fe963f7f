// Reads a source from somebody else's machine. Its .git is made here, from a pack and a few checked names.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { messageOf, TangleError } from "../../base/errors.ts";
import { LIMITS } from "../../base/names.ts";
import { validate } from "../../base/validate.ts";
import { parseUserJson, readUserText, tooLarge } from "../../formats/user-file.ts";
import { storePack } from "../git/objects.ts";
import { initRepository } from "../git/repository.ts";
import { NO_SOURCE, type Source } from "../source/read.ts";
import type { SourceRepository } from "../source/repository.ts";
import { UPLOAD_PARTS, UploadManifest } from "../source/upload.ts";
import { unpackTree } from "../tree/archive.ts";
import { ancestorsOf, isGitName, nameOf, namePaths, within } from "../tree/paths.ts";
import { namesIn, statAt, type TreeEntry, walkTree } from "../tree/walk.ts";

const INVALID = "The upload is not valid";
const invalid = (cause: string): TangleError => new TangleError("SOURCE_INVALID", INVALID, { cause });

async function unpackAtMost(
  limitBytes: number,
  tar: AsyncIterable<Uint8Array>,
  folder: string,
  signal: AbortSignal,
): Promise<void> {
  // A stream that ends in the middle of a file is reported without its reason, so that is kept here.
  let inputFailure: unknown;
  async function* counted(): AsyncGenerator<Uint8Array> {
    let size = 0;
    try {
      for await (const chunk of tar) {
        size += chunk.length;
        if (size > limitBytes) throw tooLarge("The upload", limitBytes);
        yield chunk;
      }
    } catch (thrown) {
      inputFailure = thrown;
      throw thrown;
    }
  }
  await unpackTree(counted(), folder, { signal }).catch((thrown) => {
    const failure = inputFailure ?? thrown;
    throw failure instanceof TangleError ? failure : invalid(messageOf(failure));
  });
}

async function readManifest(folder: string): Promise<UploadManifest> {
  const { manifest } = UPLOAD_PARTS;
  if (!statAt(folder, manifest)?.isFile()) throw invalid(`it has no file ${manifest}`);
  const text = await readUserText(join(folder, manifest));
  return validate(UploadManifest, parseUserJson(text, manifest, "SOURCE_INVALID"), "SOURCE_INVALID", INVALID);
}

/** A part that is a link would stand for a folder of this machine. */
function partFolder(folder: string, name: string): string {
  const stats = statAt(folder, name);
  if (!stats) mkdirSync(join(folder, name));
  else if (!stats.isDirectory()) throw invalid(`${name} is not a folder`);
  return join(folder, name);
}

async function listFiles(root: string, limitBytes: number, signal: AbortSignal): Promise<TreeEntry[]> {
  const entries: TreeEntry[] = [];
  let size = 0;
  for await (const entry of walkTree(root, { signal })) {
    if (isGitName(nameOf(entry.path))) throw invalid(`it holds ${namePaths([entry.path])}`);
    // Counted again, because a hard link is small in a tar and whole in a copy.
    if (entry.stats.isFile()) size += entry.stats.size;
    if (size > limitBytes) throw tooLarge("The upload", limitBytes);
    if (entries.push(entry) > LIMITS.uploadFiles) throw invalid(`it holds over ${LIMITS.uploadFiles} files`);
  }
  return entries;
}

async function rebuildRepository(
  described: NonNullable<UploadManifest["repository"]>,
  { packs, gitDir, workTree }: Record<"packs" | "gitDir" | "workTree", string>,
  signal: AbortSignal,
): Promise<SourceRepository> {
  const git = { gitDir, workTree, signal };
  initRepository(gitDir, described.format);
  for (const name of namesIn(packs, "")) {
    if (!statAt(packs, name)?.isFile()) throw invalid(`${namePaths([name])} is not a pack`);
    await storePack(git, Bun.file(join(packs, name)).stream());
  }
  return { ...described, git, commonDir: gitDir, ownDir: gitDir };
}

/** The source lives in `scratch`, an empty folder. */
export async function unpackUpload(
  tar: AsyncIterable<Uint8Array>,
  scratch: string,
  signal: AbortSignal,
  limitBytes: number = LIMITS.uploadBytes,
): Promise<Source> {
  const folder = join(scratch, "upload");
  await unpackAtMost(limitBytes, tar, folder, signal);
  const manifest = await readManifest(folder);
  const root = partFolder(folder, UPLOAD_PARTS.files);
  const entries = await listFiles(root, limitBytes, signal);
  // Only paths that the walk met: any other could lead through a link.
  const named = new Set(manifest.included);
  const included = entries.map(({ path }) => path).filter((path) => named.has(path));
  const isIncluded = within(included);
  const files = entries.filter(({ path, stats }) => !stats.isDirectory() && !isIncluded(path));
  const leadsThroughLink = (path: string): boolean =>
    ancestorsOf(path).some((at) => statAt(root, at)?.isSymbolicLink());
  const withheld = (manifest.withheld ?? []).filter(({ path }) => !leadsThroughLink(path));
  const places = { packs: partFolder(folder, UPLOAD_PARTS.history), gitDir: join(scratch, "git"), workTree: root };
  const repository = manifest.repository && (await rebuildRepository(manifest.repository, places, signal));
  const { workdir = "", absent = [], emptySubmodules = [] } = manifest;
  if (workdir && (leadsThroughLink(workdir) || !statAt(root, workdir)?.isDirectory()))
    throw invalid(`${namePaths([workdir])} is not a folder`);
  return { ...NO_SOURCE, root, repository, files, included, withheld, workdir, absent, emptySubmodules };
}
