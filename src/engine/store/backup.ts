// Copies of the database: a recent one, and one from before each migration.

import { Database } from "bun:sqlite";
import { existsSync, mkdirSync, renameSync, rmSync, type Stats, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { diskFull } from "../../base/errors.ts";
import { freeBytes } from "../../base/full-disk.ts";
import { logger } from "../../base/log.ts";
import { checkWhole, isEmpty, numberFrom, stateDamaged } from "./damage.ts";

const USUAL_PAUSE_MS = 5000;
const LONGEST_PAUSE_MS = 120_000;
/** Copying blocks the engine, so a big database is copied less often. */
const PAUSE_PER_MS_OF_COPYING = 100;
const ROOM_TO_LEAVE_BYTES = 4 * 1024 * 1024;

export const backupsFolder = (home: string): string => join(home, "state-backups");
export const latestBackup = (home: string): string => join(backupsFolder(home), "latest.db");
export const datedBackup = (home: string, label: string): string =>
  join(backupsFolder(home), `${new Date().toISOString().replaceAll(":", "")}-${label}`);

/** Makes a private copy and checks it. `place` then gets its path, to rename it to where it belongs. */
export function copyDatabase(home: string, database: Database, place: (copy: string) => void): void {
  const partial = join(backupsFolder(home), "copy.partial");
  const removePartial = (): void => {
    for (const path of [partial, `${partial}-journal`]) rmSync(path, { force: true });
  };
  mkdirSync(dirname(partial), { recursive: true, mode: 0o700 });
  removePartial();
  try {
    writeFileSync(partial, "", { mode: 0o600 });
    database.run("VACUUM INTO ?", [partial]);
    {
      using copy = new Database(partial, { readonly: true });
      checkWhole(home, copy);
    }
    place(partial);
  } finally {
    removePartial();
  }
}

const backedUpAt = (database: Database): number => numberFrom(database, "SELECT backedUpAt FROM home");

/** Whether it is newer than `time`, as after restoring an older one. One that cannot be read counts as newer. */
function isAheadOf(time: number, backup: string): boolean {
  try {
    using database = new Database(backup, { readonly: true });
    return backedUpAt(database) > time;
  } catch {
    return existsSync(backup);
  }
}

/** Keeps the latest backup within seconds of the database, so that it is recent even if the engine is killed. */
export class Backups {
  private changesBackedUp = 0;
  private timer?: Timer;

  constructor(
    private readonly home: string,
    private readonly database: Database,
    private readonly isHomeInPlace: () => boolean,
  ) {
    this.schedule(USUAL_PAUSE_MS);
  }

  /** Stops the timer, and makes a last backup. */
  stop(): void {
    clearTimeout(this.timer);
    this.tryBackUp();
  }

  private schedule(pauseMs: number): void {
    this.timer = setTimeout(() => {
      const began = performance.now();
      this.tryBackUp();
      const fairPauseMs = (performance.now() - began) * PAUSE_PER_MS_OF_COPYING;
      this.schedule(Math.min(LONGEST_PAUSE_MS, Math.max(USUAL_PAUSE_MS, fairPauseMs)));
    }, pauseMs).unref();
  }

  /** A failure leaves the earlier backup as it was, and the next change tries again. */
  private tryBackUp(): void {
    const countChanges = (): number => numberFrom(this.database, "SELECT total_changes()");
    try {
      if (!this.isHomeInPlace() || (countChanges() === this.changesBackedUp && !this.isBehind())) return;
      try {
        this.backUp();
      } finally {
        this.changesBackedUp = countChanges();
      }
    } catch (thrown) {
      logger.error("The database was not backed up:", thrown);
    }
  }

  /** Whether a killed engine left changes that no backup has, although this engine has changed nothing yet. */
  private isBehind(): boolean {
    if (this.changesBackedUp > 0) return false;
    const stat = (path: string): Stats | undefined => statSync(path, { throwIfNoEntry: false });
    return !stat(latestBackup(this.home)) || Boolean(stat(`${this.database.filename}-wal`)?.size);
  }

  private backUp(): void {
    const { home, database } = this;
    const bytes = numberFrom(database, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size");
    if (freeBytes(home) < bytes + ROOM_TO_LEAVE_BYTES) throw diskFull(`there is no room for a backup in ${home}`);
    if (isEmpty(database)) throw stateDamaged(home, "it is empty");
    const latest = latestBackup(home);
    if (isAheadOf(backedUpAt(database), latest)) renameSync(latest, datedBackup(home, "superseded.db"));
    database.run("UPDATE home SET backedUpAt = max(backedUpAt + 1, ?)", [Date.now()]);
    // The main file then holds all that the backup does, even if the write-ahead log is lost.
    database.run("PRAGMA wal_checkpoint(PASSIVE)");
    copyDatabase(home, database, (copy) => renameSync(copy, latest));
  }
}
