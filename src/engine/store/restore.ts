// Replacing a lost or damaged database. What was there is set aside, and nothing is deleted.
import { Database } from "bun:sqlite";
import { existsSync, mkdirSync, renameSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { TangleError } from "../../base/errors.ts";
import { namesIn } from "../../workspace/tree/walk.ts";
import { tryLock } from "../lock.ts";
import { backupsFolder, copyDatabase, datedBackup } from "./backup.ts";
import { checkWhole, databasePath, explainingDamage, isEmpty, stateDamaged } from "./damage.ts";
import { migrate, openStore, refuseNewerFormat } from "./open.ts";
import { reconcile, unrecordedWork } from "./reconcile.ts";

export interface RestoreRequest {
  /** A backup to use in place of the latest sound one. */
  from?: string;
  fresh?: boolean;
}

export interface Restoration {
  /** The file that the records came from. With none, the database is new. */
  from?: string;
  /** The folder that now holds the database that was replaced. */
  setAside?: string;
  /** The names of sandboxes that were taken in from their folders. */
  recovered: string[];
  /** The folders of work that is kept, but has no record. */
  unrecorded: string[];
}

function damageFrom(look: () => void): TangleError | undefined {
  try {
    look();
    return undefined;
  } catch (thrown) {
    if (thrown instanceof TangleError && thrown.code === "STATE_DAMAGED") return thrown;
    throw thrown;
  }
}

function checkHome(home: string): void {
  using store = openStore(home);
  store.check();
}

function damageInFile(home: string, path: string): TangleError | undefined {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile() || stats.size === 0) return stateDamaged(home, "it is missing or empty");
  using database = new Database(path, { readonly: true });
  return damageFrom(() => {
    explainingDamage(home, () => refuseNewerFormat(database));
    checkWhole(home, database);
    if (isEmpty(database)) throw stateDamaged(home, "it is empty");
  });
}

/** The database itself comes first: when only its log is lost, it is at least as new as any backup. */
function newestSoundFile(home: string): string | undefined {
  const folder = backupsFolder(home);
  // Dated names sort by age, and before "latest.db".
  const backups = namesIn(folder, "").filter((name) => name.endsWith(".db"));
  const candidates = [databasePath(home), ...backups.reverse().map((name) => join(folder, name))];
  return candidates.find((path) => !damageInFile(home, path));
}

/** The main file goes first, so that a kill part of the way leaves a home that still asks to be restored. */
function setAsideDatabase(home: string): string | undefined {
  const files = ["", "-wal", "-shm", "-journal"].map((suffix) => databasePath(home) + suffix).filter(existsSync);
  if (files.length === 0) return undefined;
  const folder = datedBackup(home, "replaced");
  mkdirSync(folder, { mode: 0o700 });
  for (const file of files) renameSync(file, join(folder, basename(file)));
  return folder;
}

function replaceDatabase(home: string, from: string | undefined): string | undefined {
  using source = from ? new Database(from, { readonly: true }) : new Database(":memory:");
  if (!from) migrate(home, source);
  let setAside: string | undefined;
  copyDatabase(home, source, (copy) => {
    source.close();
    setAside = setAsideDatabase(home);
    renameSync(copy, databasePath(home));
  });
  return setAside;
}

/** With no request, a sound database is left as it is and nothing is returned. */
export function restoreDatabase(home: string, request: RestoreRequest): Restoration | undefined {
  const damage = request.from && damageInFile(home, request.from);
  if (damage) {
    const advice = { cause: damage.advice.cause, nextStep: `Choose another from ${backupsFolder(home)}.` };
    throw new TangleError("STATE_DAMAGED", `${request.from} cannot be restored`, advice);
  }
  mkdirSync(home, { recursive: true, mode: 0o700 });
  const lock = tryLock(home);
  if (!lock) throw new TangleError("IN_PROGRESS", "An engine is using this Tangle home", { fix: "tangle engine stop" });
  try {
    if (!request.from && !request.fresh && !damageFrom(() => checkHome(home))) return undefined;
    const from = request.fresh ? undefined : (request.from ?? newestSoundFile(home));
    const setAside = replaceDatabase(home, from);
    using store = openStore(home);
    return { from, setAside, recovered: reconcile(home, store), unrecorded: unrecordedWork(home, store) };
  } finally {
    lock.release();
  }
}
