// Telling that a database is damaged, and saying how to get back.
import type { Database } from "bun:sqlite";
import { statSync } from "node:fs";
import { join } from "node:path";
import { errnoOf, messageOf, TangleError } from "../../base/errors.ts";
import { tangleHome } from "../../base/local-engine.ts";
import { shellQuote } from "../../base/shell.ts";
import { tryRead } from "../../base/try-read.ts";

export const databasePath = (home: string): string => join(home, "state.db");

/** Equal for two paths to the same file, and undefined where there is none to be seen. */
export function fileIdentity(path: string): string | undefined {
  const stats = tryRead(() => statSync(path, { bigint: true }));
  return stats && `${stats.dev}:${stats.ino}`;
}

export function stateDamaged(home: string, cause: string): TangleError {
  // A server keeps a home for each of its users.
  const where = home === tangleHome() ? "" : `TANGLE_HOME=${shellQuote(home)} `;
  return new TangleError("STATE_DAMAGED", `The database ${databasePath(home)} cannot be used`, {
    cause,
    nextStep:
      "Nothing was deleted. Put the file back, or restore its latest backup. With --fresh, or with no backup, that starts a new database and takes the sandboxes into it.",
    fix: `${where}tangle engine restore`,
  });
}

/** Throws STATE_DAMAGED in place of the errors that a damaged file causes. */
export function explainingDamage<T>(home: string, work: () => T): T {
  try {
    return work();
  } catch (thrown) {
    const message = messageOf(thrown);
    const isDamage =
      thrown instanceof SyntaxError ||
      /^SQLITE_(CORRUPT|NOTADB)/.test(errnoOf(thrown) ?? "") ||
      /^(no such table|unsupported file format)/.test(message);
    throw isDamage ? stateDamaged(home, `it is damaged (${message})`) : thrown;
  }
}

export const tablesOf = (database: Database): string[] =>
  database.query("SELECT name FROM sqlite_schema WHERE type = 'table'").values().flat() as string[];

export const numberFrom = (database: Database, query: string): number =>
  Number(database.query(query).values()[0]?.[0] ?? 0);

export const formatOf = (database: Database): number => numberFrom(database, "PRAGMA user_version");

const hasRow = (database: Database, from: string): boolean =>
  database.query(`SELECT 1 FROM ${from} LIMIT 1`).get() !== null;

export const isEmpty = (database: Database): boolean =>
  !tablesOf(database).some((table) => hasRow(database, `"${table}"`));

/** Reads the whole database, so it is too slow for start-up. */
export function checkWhole(home: string, database: Database): void {
  explainingDamage(home, () => {
    const { quick_check: verdict } = database.query("PRAGMA quick_check(1)").get() as { quick_check: string };
    if (verdict !== "ok") throw stateDamaged(home, `it is damaged (${verdict.split("\n").at(-1)})`);
    const tables = tablesOf(database).filter((table) => !table.startsWith("sqlite_"));
    if (!tables.includes("sandboxes")) throw stateDamaged(home, "it has none of Tangle's tables");
    // SQLite checks its own structure, not the text that it holds.
    const holdsJson = (table: string): boolean => hasRow(database, `pragma_table_info('${table}') WHERE name = 'doc'`);
    const garbled = tables.filter(holdsJson).find((table) => hasRow(database, `"${table}" WHERE NOT json_valid(doc)`));
    if (garbled) throw stateDamaged(home, `it is damaged (a record in ${garbled} cannot be read)`);
  });
}
