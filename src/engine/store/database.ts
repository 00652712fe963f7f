import { Database } from "bun:sqlite";
import { existsSync, renameSync, statSync, writeFileSync } from "node:fs";
import { TangleError } from "../../base/errors.ts";
import { copyDatabase, datedBackup, latestBackup } from "./backup.ts";
import { databasePath, explainingDamage, formatOf, isEmpty, stateDamaged, tablesOf } from "./damage.ts";
import { holdsWork } from "./stored-work.ts";

/** Step N takes the schema from version N to N + 1. A released step is never edited: add another. */
const MIGRATIONS: readonly string[] = [
  `CREATE TABLE sandboxes (
     id TEXT PRIMARY KEY,
     doc TEXT NOT NULL,
     name TEXT AS (doc ->> 'name') STORED UNIQUE,
     idempotencyKey TEXT AS (doc ->> 'idempotencyKey') STORED UNIQUE,
     batchId TEXT AS (doc ->> 'batchId') STORED,
     runId TEXT AS (doc ->> '$.lane.runId') STORED
   );
   CREATE TABLE sessions (id TEXT PRIMARY KEY, doc TEXT NOT NULL, sandboxId TEXT AS (doc ->> 'sandboxId') STORED);
   CREATE TABLE executions (
     id TEXT PRIMARY KEY,
     doc TEXT NOT NULL,
     sandboxId TEXT AS (doc ->> 'sandboxId') STORED,
     status TEXT AS (doc ->> 'status') STORED
   );
   CREATE TABLE changes (id TEXT PRIMARY KEY, doc TEXT NOT NULL, sandboxId TEXT AS (doc ->> 'sandboxId') STORED);
   CREATE TABLE caches (id TEXT PRIMARY KEY, doc TEXT NOT NULL);
   CREATE TABLE batches (
     id TEXT PRIMARY KEY,
     doc TEXT NOT NULL,
     idempotencyKey TEXT AS (doc ->> 'idempotencyKey') STORED UNIQUE
   );
   CREATE TABLE results (id TEXT PRIMARY KEY, doc TEXT NOT NULL, batchId TEXT AS (doc ->> 'batchId') STORED);
   CREATE TABLE budgets (id TEXT PRIMARY KEY, doc TEXT NOT NULL, ownerId TEXT AS (doc ->> 'ownerId') STORED);
   CREATE INDEX budgetsByOwner ON budgets (ownerId);
   CREATE TABLE connections (id TEXT PRIMARY KEY, doc TEXT NOT NULL, name TEXT AS (doc ->> 'name') STORED UNIQUE);
   CREATE TABLE policies (id TEXT PRIMARY KEY, doc TEXT NOT NULL, connectionId TEXT AS (doc ->> 'connectionId') STORED);
   CREATE TABLE approvals (id TEXT PRIMARY KEY, doc TEXT NOT NULL, connectionId TEXT AS (doc ->> 'connectionId') STORED);
   CREATE TABLE entries (id TEXT PRIMARY KEY, doc TEXT NOT NULL, journalId TEXT AS (doc ->> 'journalId') STORED);
   CREATE INDEX entriesByJournal ON entries (journalId);
   CREATE TABLE fleets (id TEXT PRIMARY KEY, doc TEXT NOT NULL);
   CREATE TABLE fleetTokens (id TEXT PRIMARY KEY, doc TEXT NOT NULL, fleetId TEXT AS (doc ->> 'fleetId') STORED);
   CREATE TABLE graphRuns (id TEXT PRIMARY KEY, doc TEXT NOT NULL, family TEXT AS (doc ->> 'family') STORED);
   CREATE INDEX resultsByBatch ON results (batchId);
   CREATE INDEX sessionsBySandbox ON sessions (sandboxId);
   CREATE INDEX executionsBySandbox ON executions (sandboxId);
   CREATE INDEX executionsByStatus ON executions (status);
   CREATE INDEX changesBySandbox ON changes (sandboxId);`,
  `CREATE TABLE folders (id TEXT PRIMARY KEY, doc TEXT NOT NULL);
   CREATE TABLE home (id TEXT PRIMARY KEY, doc TEXT NOT NULL, backedUpAt INTEGER NOT NULL DEFAULT 0);
   INSERT INTO home (id, doc) VALUES ('home', '{"id":"home"}');`,
  `CREATE TABLE runs (
     id TEXT PRIMARY KEY,
     kind TEXT AS (doc ->> 'kind') STORED,
     parentId TEXT AS (doc ->> 'parentId') STORED,
     key TEXT AS (doc ->> 'key') STORED UNIQUE,
     name TEXT AS (doc ->> 'name') STORED,
     project TEXT AS (doc ->> 'project') STORED,
     status TEXT AS (doc ->> 'status') STORED,
     doc TEXT NOT NULL
   );
   CREATE INDEX runsByParent ON runs (parentId);
   CREATE INDEX runsByName ON runs (name);
   CREATE INDEX runsByProject ON runs (project);
   CREATE INDEX runsByStatus ON runs (status);
   CREATE TABLE runResults (
     id TEXT PRIMARY KEY,
     doc TEXT NOT NULL,
     runId TEXT AS (doc ->> 'runId') STORED,
     commitId TEXT AS (doc ->> 'commitId') STORED,
     sandboxId TEXT AS (doc ->> 'sandboxId') STORED
   );
   CREATE INDEX runResultsByRun ON runResults (runId);
   CREATE INDEX runResultsByCommit ON runResults (commitId);
   CREATE INDEX runResultsBySandbox ON runResults (sandboxId);
   CREATE TABLE usage (
     id INTEGER PRIMARY KEY,
     at INTEGER NOT NULL,
     runId TEXT,
     childRunId TEXT,
     project TEXT NOT NULL,
     agent TEXT NOT NULL,
     model TEXT NOT NULL,
     inputTokens INTEGER NOT NULL,
     outputTokens INTEGER NOT NULL,
     cacheReadInputTokens INTEGER NOT NULL,
     cacheCreationInputTokens INTEGER NOT NULL,
     reasoningTokens INTEGER NOT NULL,
     totalTokens INTEGER NOT NULL,
     costUsd REAL,
     isOpen INTEGER NOT NULL
   );
   CREATE TABLE usageByDay (
     day TEXT NOT NULL,
     project TEXT NOT NULL,
     agent TEXT NOT NULL,
     model TEXT NOT NULL,
     inputTokens INTEGER NOT NULL,
     outputTokens INTEGER NOT NULL,
     cacheReadInputTokens INTEGER NOT NULL,
     cacheCreationInputTokens INTEGER NOT NULL,
     reasoningTokens INTEGER NOT NULL,
     totalTokens INTEGER NOT NULL,
     knownCostUsd REAL NOT NULL,
     calls INTEGER NOT NULL,
     callsOfUnknownCost INTEGER NOT NULL,
     PRIMARY KEY (day, project, agent, model)
   ) WITHOUT ROWID;
   CREATE INDEX usageByTime ON usage (at);
   CREATE INDEX openUsage ON usage (id) WHERE isOpen;
   CREATE INDEX usageByChildRun ON usage (childRunId) WHERE childRunId IS NOT NULL;
   CREATE INDEX usageByRun ON usage (runId);

   ALTER TABLE sandboxes DROP COLUMN runId;
   ALTER TABLE sandboxes ADD COLUMN runId TEXT AS (doc ->> 'runId');
   CREATE INDEX sandboxesByRun ON sandboxes (runId);
   ALTER TABLE changes ADD COLUMN runId TEXT AS (doc ->> 'runId');
   CREATE INDEX changesByRun ON changes (runId);
   ALTER TABLE changes ADD COLUMN fleetId TEXT AS (doc ->> 'fleetId');
   CREATE INDEX changesByFleet ON changes (fleetId);
   UPDATE changes SET doc = json_set(doc, '$.fleetId', replace(sandboxId, 'snapshots of fleet ', ''), '$.sandboxId', '')
     WHERE sandboxId GLOB 'snapshots of fleet *';
   UPDATE sandboxes SET doc = json_set(doc, '$.fleetId', doc ->> '$.metadata.fleetId')
     WHERE doc -> '$.metadata.creationId' IS NOT NULL;
   UPDATE home SET doc = json_set(doc, '$.hasFirstFormatRuns', json('true'))
     WHERE EXISTS (SELECT 1 FROM sandboxes) OR EXISTS (SELECT 1 FROM changes) OR EXISTS (SELECT 1 FROM entries)
       OR EXISTS (SELECT 1 FROM batches);
   UPDATE sandboxes SET doc = json_set(doc, '$.runId', doc ->> '$.lane.runId') WHERE doc -> 'lane' IS NOT NULL;
   UPDATE sandboxes SET doc = json_set(json_remove(doc, '$.blueprint'), '$.template', doc -> 'blueprint');
   UPDATE sandboxes SET doc = json_set(json_remove(doc, '$.batchId'), '$.runId', batchId, '$.hidden', json('true'))
     WHERE batchId IS NOT NULL;
   ALTER TABLE sandboxes DROP COLUMN batchId;
   UPDATE changes SET doc = json_set(doc, '$.runId', sandboxId) WHERE sandboxId IN (SELECT id FROM batches);
   UPDATE batches SET doc = json_set(json_remove(doc, '$.blueprint'), '$.template', doc -> 'blueprint');
   UPDATE graphRuns SET doc = json_set(json_remove(doc, '$.blueprint'), '$.template', doc -> 'blueprint');`,
];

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
    if (version === 0) database.run("UPDATE home SET doc = json_set(doc, '$.path', ?)", [home]);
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

export function openDatabase(home: string): Database {
  checkFiles(home);
  // SQLite gives its other files this one's mode.
  if (!existsSync(databasePath(home))) writeFileSync(databasePath(home), "", { mode: 0o600 });
  const database = new Database(databasePath(home), { strict: true });
  try {
    explainingDamage(home, () => prepare(home, database));
    return database;
  } catch (thrown) {
    database.close();
    throw thrown;
  }
}
