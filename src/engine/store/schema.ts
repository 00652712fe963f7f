// The tables of the database, as the steps that lead to them.

/** Step N takes the schema from version N to N + 1. A released step is never edited: add another. */
export const MIGRATIONS: readonly string[] = [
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
   INSERT INTO home (id, doc) VALUES ('home', '{"id":"home"}');
   CREATE TABLE runs (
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
   CREATE INDEX graphRunsByBase ON runs (doc ->> '$.state.baseId') WHERE kind = 'graph';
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
   CREATE TABLE steps (
     id TEXT PRIMARY KEY,
     doc TEXT NOT NULL,
     runId TEXT AS (doc ->> 'runId') STORED,
     sandboxId TEXT AS (doc ->> 'sandboxId') STORED
   );
   CREATE INDEX stepsByRun ON steps (runId);
   CREATE INDEX stepsBySandbox ON steps (sandboxId);
   CREATE TABLE snapshots (id TEXT PRIMARY KEY, doc TEXT NOT NULL, sandboxId TEXT AS (doc ->> 'sandboxId') STORED);
   CREATE TABLE reports (id TEXT PRIMARY KEY, doc TEXT NOT NULL, subjectId TEXT AS (doc ->> '$.subject.id') STORED);
   CREATE TABLE baselines (id TEXT PRIMARY KEY, doc TEXT NOT NULL);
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
   UPDATE sandboxes SET doc = json_set(doc, '$.runId', doc ->> '$.lane.runId') WHERE doc -> 'lane' IS NOT NULL;
   UPDATE sandboxes SET doc = json_set(json_remove(doc, '$.blueprint'), '$.template', doc -> 'blueprint');
   UPDATE sandboxes SET doc = json_set(json_remove(doc, '$.batchId'), '$.runId', batchId, '$.hidden', json('true'))
     WHERE batchId IS NOT NULL;
   ALTER TABLE sandboxes DROP COLUMN batchId;
   UPDATE changes SET doc = json_set(doc, '$.runId', sandboxId) WHERE sandboxId IN (SELECT id FROM batches);
   UPDATE batches SET doc = json_set(json_remove(doc, '$.blueprint'), '$.template', doc -> 'blueprint');
   UPDATE graphRuns SET doc = json_set(json_remove(doc, '$.blueprint'), '$.template', doc -> 'blueprint');`,
];

/** Only format 1 wrote to these. They are dropped once `runs/upgrade` has turned their rows into runs. */
export const FIRST_FORMAT_TABLES = ["batches", "graphRuns", "entries"] as const;
export const DROP_FIRST_FORMAT_TABLES = FIRST_FORMAT_TABLES.map((table) => `DROP TABLE ${table}`).join(";");
