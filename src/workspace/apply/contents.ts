// Every version of a file that one apply has to do with, by git's id for its exact bytes.
import * as fs from "node:fs";
import { join } from "node:path";
import { TangleError } from "../../base/errors.ts";
import { editIndex, fileMode, MODE, type Version } from "../git/objects.ts";
import { type ObjectFormat, type Repository, withIndex } from "../git/repository.ts";
import { runGit } from "../git/run.ts";
import { namePaths, onDisk } from "../tree/paths.ts";
import { stampOf } from "../tree/stamp.ts";
import { isMissing, openAt, statAt } from "../tree/walk.ts";
import { type DiskPath, isOpenForWriting } from "./system-calls.ts";

/** Git knows only whether a file is executable. */
export interface FileVersion extends Version {
  access?: { mode: number; uid: number; gid: number };
}

/** One path at one moment. There is no version where it has no file or link. */
export interface Reading {
  version?: FileVersion;
  stamp: string;
}

const WRITER_WAIT_MS = 3000;
const chunk = Buffer.allocUnsafe(1024 * 1024);

/** A version is a blob in `git`, or else a plain file in `folder`. Blobs are copied there when a merge needs them. */
export class Contents {
  private readonly blobs = new Set<string>();

  constructor(
    readonly git: Repository,
    private readonly format: ObjectFormat,
    readonly folder: string,
    /** Emptied before use, so that a killed git's locks are not in the way. */
    readonly scratch: string,
  ) {}

  /** Says that these are kept already, which spares copying files that are equal to them. */
  have(versions: Iterable<Version | undefined>): void {
    for (const version of versions) if (version) this.blobs.add(version.id);
  }

  fileOf({ id }: Version): string {
    return join(this.folder, id);
  }

  /** Makes `fileOf` exist for each of them. */
  async extract(versions: readonly (Version | undefined)[]): Promise<void> {
    const ids = new Set(versions.flatMap((one) => (one && !fs.existsSync(this.fileOf(one)) ? one.id : [])));
    const [anyId] = ids;
    if (!anyId) return;
    const into = fs.mkdtempSync(join(this.scratch, "blobs-"));
    const git = withIndex({ ...this.git, workTree: into }, `${into}.index`);
    await editIndex(git, new Map([...ids].map((id) => [id, { mode: MODE.file, id }])), anyId);
    await runGit(git, ["checkout-index", "--all"]);
    for (const id of ids) fs.renameSync(join(into, id), join(this.folder, id));
  }

  /** Keeps a file of our own, by moving it. Returns its id. */
  take(file: string): string {
    const id = this.idOf(file, "");
    fs.renameSync(file, join(this.folder, id));
    return id;
  }

  /** Keeps what is at the path once nobody is writing it. With `force`, a file that stays open is read as it is. */
  async read(root: string, path: string, force: boolean): Promise<Reading> {
    for (const giveUpAt = Date.now() + WRITER_WAIT_MS; ; await Bun.sleep(1)) {
      const isLate = Date.now() > giveUpAt;
      const reading = this.tryReading(root, path, force && isLate);
      if (reading) return reading;
      if (!isLate) continue;
      throw new TangleError("APPLY_REFUSED", `Another program is writing ${namePaths([path])}`, {
        cause: "what it wrote after the file was replaced would be lost",
        nextStep: "Close the file there and try again, or pass --force.",
        details: { reason: "file-in-use", files: [path] },
      });
    }
  }

  private tryReading(root: string, path: string, evenIfOpen: boolean): Reading | undefined {
    const stats = statAt(root, path);
    const stamp = stampOf(stats);
    try {
      let version: FileVersion | undefined;
      if (stats?.isSymbolicLink()) version = this.readLink(onDisk(root, path));
      else if (stats?.isFile()) {
        version = this.readFile(root, path, stats, evenIfOpen);
        if (!version) return undefined;
      }
      return evenIfOpen || stampOf(statAt(root, path)) === stamp ? { version, stamp } : undefined;
    } catch (thrown) {
      // An editor may move the file away for a moment while it saves.
      if (isMissing(thrown) && stampOf(statAt(root, path)) !== stamp) return undefined;
      throw thrown;
    }
  }

  private readLink(link: DiskPath): FileVersion {
    const copy = join(this.scratch, "copy");
    fs.writeFileSync(copy, fs.readlinkSync(link, "buffer"));
    return { mode: MODE.link, id: this.take(copy) };
  }

  private readFile(root: string, path: string, stats: fs.Stats, evenIfOpen: boolean): FileVersion | undefined {
    const { mode, uid, gid, size } = stats;
    using file = openAt(root, path);
    if (!evenIfOpen && isOpenForWriting(file.fd, onDisk(root, path))) return undefined;
    let id = this.hash(file.fd, size);
    if (!this.blobs.has(id)) {
      const copy = join(this.scratch, "copy");
      fs.copyFileSync(onDisk(root, path), copy, fs.constants.COPYFILE_FICLONE);
      fs.chmodSync(copy, 0o600);
      id = this.take(copy);
      this.blobs.add(id);
    }
    return { mode: fileMode(mode), id, access: { mode: mode & 0o777, uid, gid } };
  }

  /** The id of a regular file, which is not kept. */
  idOf(root: string, path: string): string {
    using file = openAt(root, path);
    return this.hash(file.fd, fs.fstatSync(file.fd).size);
  }

  private hash(fd: number, size: number): string {
    const hasher = new Bun.CryptoHasher(this.format).update(`blob ${size}\0`);
    for (let length = chunk.length; length === chunk.length; ) {
      length = fs.readSync(fd, chunk);
      hasher.update(chunk.subarray(0, length));
    }
    return hasher.digest("hex");
  }
}
