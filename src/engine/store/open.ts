// Opening the database, and bringing it to the present format.
import { Database } from "bun:sqlite";
import { existsSync, renameSync, statSync, writeFileSync } from "node:fs";
import { TangleError } from "../../base/errors.ts";
import { copyDatabase, datedBackup, latestBackup } from "./backup.ts";
import { databasePath, explainingDamage, formatOf, isEmpty, stateDamaged, tablesOf } from "./damage.ts";
import { DROP_FIRST_FORMAT_TABLES, MIGRATIONS } from "./schema.ts";
import { type Store, storeOn } from "./store.ts";
import { holdsWork } from "./stored-work.ts";

/** Refuses a new database in a home that holds work, since all of that would then look like leftovers. */
function requireUnusedHome(home: string, cause: string): void {
  if (existsSync(latestBackup(home)) || holdsWork(home))
    throw stateDamaged(home, `${cause}, though this home has been used`);
}

/** Looked at before SQLite opens them, since it would make new ones and discard the log of an empty database. */
function checkFiles(home: string): void {
  const path = databasePath(home);
  const size = statSync(path, { throwIfNoEntry: false })?.size;
  if (!size) requireUnusedHome(home, size === undefined ? "it is missing" : "it is empty");
  // SQLite makes the log before its index, and removes it after.
  else if (existsSync(`${path}-shm`) && !existsSync(`${path}-wal`))
    throw stateDamaged(home, `its newest records were in ${path}-wal, which is missing`);
}

export function refuseNewerFormat(database: Database): void {
  const version = formatOf(database);
  if (version <= MIGRATIONS.length) return;
  throw new TangleError("STATE_TOO_NEW", `${database.filename} was written by a newer tangle`, {
    cause: `its format is version ${version}, and this one reads up to ${MIGRATIONS.length}`,
    nextStep: "Upgrade tangle, or point TANGLE_HOME at another folder. Nothing was changed.",
  });
}

export function migrate(home: string, database: Database): void {
  const version = formatOf(database);
  if (version === MIGRATIONS.length) return;
  if (version > 0)
    copyDatabase(home, database, (copy) => renameSync(copy, datedBackup(home, `before-format-${version + 1}.db`)));
  database.transaction(() => {
    for (const step of MIGRATIONS.slice(version)) database.run(step);
    if (version === 0) {
      database.run("UPDATE home SET doc = json_set(doc, '$.path', ?)", [home]);
      database.run(DROP_FIRST_FORMAT_TABLES);
    }
    database.run(`PRAGMA user_version = ${MIGRATIONS.length}`);
  })();
}

function prepare(home: string, database: Database): void {
  refuseNewerFormat(database);
  const tables = tablesOf(database);
  const isOurs = formatOf(database) > 0 ? tables.includes("sandboxes") : tables.length === 0;
  if (!isOurs) throw stateDamaged(home, "it has none of Tangle's tables");
  if (isEmpty(database)) requireUnusedHome(home, "it is empty");
  database.run("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL");
  migrate(home, database);
}

export function openStore(home: string): Store {
  checkFiles(home);
  // SQLite gives its other files this one's mode.
  if (!existsSync(databasePath(home))) writeFileSync(databasePath(home), "", { mode: 0o600 });
  const database = new Database(databasePath(home), { strict: true });
  try {
    explainingDamage(home, () => prepare(home, database));
    return storeOn(home, database);
  } catch (thrown) {
    database.close();
    throw thrown;
  }
}
