// Replacing the user's files, each in one step. A new version waits in the staging folder, and the old one lands there.
import * as fs from "node:fs";
import { join } from "node:path";
import { errnoOf } from "../../base/errors.ts";
import { fullDiskAt } from "../../base/full-disk.ts";
import { type Edits, editIndex, MODE, sameVersion } from "../git/objects.ts";
import { withIndex } from "../git/repository.ts";
import { asLines, runGit } from "../git/run.ts";
import { ancestorsOf, childOf, foldersOf, onDisk } from "../tree/paths.ts";
import { stampOf } from "../tree/stamp.ts";
import { namesIn, statAt } from "../tree/walk.ts";
import type { Contents, FileVersion } from "./contents.ts";
import type { State } from "./merge.ts";
import { type DiskPath, exchange, renameIfAbsent } from "./system-calls.ts";
import { SAVE_MS } from "./target-files.ts";

/** One replacement of one file. Whether it happened can be told from the staging folder alone, after any kill. */
export interface Swap {
  /** Unique in the staging folder. */
  id: string;
  path: string;
  from: State;
  to: State;
  /** The file's stamp when it held `from`. */
  stamp: string;
  /** Where `to` waits, and its inode. */
  staged?: { path: string; ino: number };
}

/** A `save` is what the user wrote to the old file in the instant that it was replaced. */
export type Outcome = "not-done" | "done" | { save: FileVersion };

const IS_ROOT = process.getuid?.() === 0;
/** These mean that somebody changed the path since we looked. */
const CHANGED_MEANWHILE = ["ENOENT", "EEXIST", "ENOTDIR", "ENOTEMPTY"];

export class StagingFolder {
  /** `folder` is inside `root`, because a rename cannot cross file systems. */
  constructor(
    private readonly root: string,
    readonly folder: string,
    private readonly contents: Contents,
  ) {}

  private open(): void {
    if (fs.existsSync(join(this.folder, ".gitignore"))) return;
    fs.mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    // If a kill leaves the staging folder behind, neither git nor a sandbox takes it for part of the project.
    fs.writeFileSync(join(this.folder, ".gitignore"), "*\n");
  }

  /** Stages versions as git stores them. Git writes the files, so that line endings follow .gitattributes. */
  async checkOut(edits: Edits): Promise<(path: string) => string> {
    this.open();
    const versions = [...edits.values()].flatMap((version) => version ?? []);
    const git = withIndex(this.contents.git, join(this.contents.scratch, "checkout.index"));
    if (versions[0]) {
      const merged = versions.filter((version) => fs.existsSync(this.contents.fileOf(version)));
      if (merged.length > 0) {
        const store = ["hash-object", "-w", "--no-filters", "--stdin-paths"];
        const ids = asLines(merged.map(({ id }) => id));
        await runGit({ ...git, workTree: this.contents.folder }, store, ids);
      }
      this.contents.have(versions);
      await editIndex(git, edits, versions[0].id);
      const write = ["checkout-index", "--all", `--prefix=${this.folder}/new/`];
      await runGit({ ...git, workTree: this.root }, write).catch((thrown) => {
        // Git does not say why it could not write a file.
        throw fullDiskAt(this.root) ? new Error(`no space left on device for ${this.root}`) : thrown;
      });
    }
    return (path) => `new/${path}`;
  }

  /** Stages a version's exact bytes, which must have been extracted. Returns its path in the staging folder. */
  write(id: string, version: FileVersion): string {
    this.open();
    const [source, staged] = [this.contents.fileOf(version), join(this.folder, id)];
    if (version.mode === MODE.link) fs.symlinkSync(fs.readFileSync(source), staged);
    else {
      fs.copyFileSync(source, staged, fs.constants.COPYFILE_FICLONE);
      fs.chmodSync(staged, (version.mode === MODE.executable ? 0o777 : 0o666) & ~process.umask());
    }
    return id;
  }

  /** Gives a staged file the access of the one that it replaces: a private file stays private, and its owner's. */
  ready(path: string, access: FileVersion["access"]): Swap["staged"] {
    const staged = onDisk(this.folder, path);
    const { ino, mode, uid, gid } = fs.lstatSync(staged);
    if (access && (mode & fs.constants.S_IFMT) === fs.constants.S_IFREG) {
      if (IS_ROOT && (uid !== access.uid || gid !== access.gid)) {
        fs.lchownSync(staged, access.uid, access.gid);
      }
      const execute = mode & 0o100 ? access.mode & 0o111 || (access.mode & 0o444) >> 2 : 0;
      const wanted = (access.mode & 0o666) | execute;
      if (wanted !== (mode & 0o777)) fs.chmodSync(staged, wanted);
    }
    return { path, ino };
  }

  /** Leaves out each file that has changed since it was read. Synchronous, so that Ctrl-C waits for its end. */
  swapAll(swaps: readonly Swap[], folderModes: Record<string, number> = {}): void {
    this.open();
    const checked = new Set<string>();
    // Removals go first, so that a file and a folder can trade places.
    for (const swap of swaps.toSorted((a, b) => Number(Boolean(a.to)) - Number(Boolean(b.to)))) {
      try {
        if (ancestorsOf(swap.path).every((folder) => this.ensureFolder(folder, folderModes, checked))) this.swap(swap);
      } catch (thrown) {
        if (!CHANGED_MEANWHILE.includes(errnoOf(thrown) ?? "")) throw thrown;
      }
    }
  }

  private ensureFolder(folder: string, modes: Record<string, number>, checked: Set<string>): boolean {
    if (checked.has(folder)) return true;
    const stats = statAt(this.root, folder);
    if (stats && !stats.isDirectory()) return false;
    if (!stats) fs.mkdirSync(onDisk(this.root, folder));
    if (!stats && Object.hasOwn(modes, folder)) fs.chmodSync(onDisk(this.root, folder), modes[folder] as number);
    checked.add(folder);
    return true;
  }

  private swap({ id, path, from, stamp, staged }: Swap): void {
    const stats = statAt(this.root, path);
    if (stampOf(stats) !== stamp) return;
    const [file, aside] = [onDisk(this.root, path), join(this.folder, `${id}.old`)];
    if (!staged) {
      fs.renameSync(file, aside);
      return;
    }
    const fresh = onDisk(this.folder, staged.path);
    if (!from && stats) this.removeEmptyFolder(path);
    if (from ? exchange(fresh, file) : renameIfAbsent(fresh, file)) return;
    // Network and Windows drives have only the plain rename, so the old file is first given a second name.
    if (from) linkOrCopy(file, aside);
    fs.renameSync(fresh, file);
  }

  private removeEmptyFolder(folder: string): void {
    if (!statAt(this.root, folder)?.isDirectory()) return;
    for (const name of namesIn(this.root, folder)) this.removeEmptyFolder(childOf(folder, name));
    fs.rmdirSync(onDisk(this.root, folder));
  }

  async outcomeOf({ id, path, from, to, staged }: Swap): Promise<Outcome> {
    const inPlace = staged && statAt(this.folder, staged.path);
    if (staged && inPlace?.ino === staged.ino) return "not-done";
    if (!from) return inPlace ? "not-done" : "done";
    const old = staged && inPlace ? staged.path : `${id}.old`;
    const stats = inPlace ?? statAt(this.folder, old);
    if (!stats) return "not-done";
    // A program that had just opened the old file may still write to it, so wait a moment.
    if (Date.now() - stats.ctimeMs < SAVE_MS) await Bun.sleep(SAVE_MS);
    const { version } = await this.contents.read(this.folder, old, true);
    if (!version) {
      // The user made it a folder in that instant.
      fs.rmSync(onDisk(this.root, path), { force: true });
      fs.renameSync(onDisk(this.folder, old), onDisk(this.root, path));
    }
    if (!version || sameVersion(version, to)) return "not-done";
    return sameVersion(version, from) ? "done" : { save: version };
  }

  /** Removes those folders above `paths` that are now empty. */
  removeEmptied(paths: string[], mayGo: (folder: string) => boolean): void {
    const isReal = (folder: string): boolean =>
      [...ancestorsOf(folder), folder].every((at) => statAt(this.root, at)?.isDirectory());
    for (const folder of [...foldersOf(paths)].filter(mayGo).sort((a, b) => b.length - a.length)) {
      try {
        if (isReal(folder)) fs.rmdirSync(onDisk(this.root, folder));
      } catch {
        // It still holds something.
      }
    }
  }
}

function linkOrCopy(file: DiskPath, to: string): void {
  try {
    fs.linkSync(file, to);
  } catch {
    fs.copyFileSync(file, to);
  }
}
