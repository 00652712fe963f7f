import { Backups } from "./backup.ts";
import { checkWhole, databasePath, explainingDamage, tablesOf } from "./damage.ts";
import { openDatabase } from "./database.ts";
import { Folders } from "./folders.ts";
import { fileIdentity } from "./record-copy.ts";
import { DROP_FIRST_FORMAT_TABLES, FIRST_FORMAT_TABLES } from "./schema.ts";
import type { Store } from "./store.ts";
import { Table } from "./table.ts";
import { UsageTable } from "./usage.ts";

export function openStore(home: string): Store {
  const database = openDatabase(home);
  const guard = <T>(query: () => T): T => explainingDamage(home, query);
  const table = <Doc extends { id: string }, Column extends string>(name: string): Table<Doc, Column> =>
    new Table(database, name, guard);
  const [homeIdentity, databaseIdentity] = [fileIdentity(home), fileIdentity(databasePath(home))];
  let backups: Backups | undefined;
  function close(): void {
    backups?.stop();
    database.close();
  }
  return {
    sandboxes: table("sandboxes"),
    sessions: table("sessions"),
    executions: table("executions"),
    changes: table("changes"),
    runs: table("runs"),
    runResults: table("runResults"),
    usage: new UsageTable(database, guard),
    caches: table("caches"),
    budgets: table("budgets"),
    batchResults: table("results"),
    fleets: table("fleets"),
    fleetTokens: table("fleetTokens"),
    connections: table("connections"),
    policies: table("policies"),
    approvals: table("approvals"),
    folders: new Folders(home, table("folders")),
    home: table("home"),
    hasFirstFormatTables: () => tablesOf(database).includes(FIRST_FORMAT_TABLES[0]),
    firstFormat: table,
    dropFirstFormatTables: () => database.run(DROP_FIRST_FORMAT_TABLES),
    transaction: (work) => database.transaction(work)(),
    check: () => checkWhole(home, database),
    isInPlace: () => fileIdentity(databasePath(home)) === databaseIdentity,
    startBackups() {
      backups = new Backups(home, database, () => fileIdentity(home) === homeIdentity);
    },
    close,
    [Symbol.dispose]: close,
  };
}
