import { Database } from "bun:sqlite";
import { join } from "node:path";
import { TangleError } from "../../contract/errors.ts";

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
];

export function openDatabase(home: string): Database {
  const path = join(home, "state.db");
  const database = new Database(path, { create: true, strict: true });
  const { user_version: version } = database.query("PRAGMA user_version").get() as { user_version: number };
  if (version > MIGRATIONS.length) {
    database.close();
    throw new TangleError("STATE_TOO_NEW", `${path} was written by a newer tangle`, {
      cause: `its format is version ${version}, and this one reads up to ${MIGRATIONS.length}`,
      nextStep: "Upgrade tangle, or point TANGLE_HOME at another folder. Nothing was changed.",
    });
  }
  database.run("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL");
  database.transaction(() => {
    for (const step of MIGRATIONS.slice(version)) database.run(step);
    database.run(`PRAGMA user_version = ${MIGRATIONS.length}`);
  })();
  return database;
}
