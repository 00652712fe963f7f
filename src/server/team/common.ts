// What a server keeps for all its users, out of reach of their requests: their roles, and what their quotas have left.
import { Database } from "bun:sqlite";
import { join } from "node:path";
import { Ledger, type SpendQuota } from "../../engine/budget/ledger.ts";
import { MonthlyQuota } from "../../engine/budget/quota.ts";
import type { Engine } from "../../engine/engine.ts";
import { Table } from "../../engine/store/table.ts";
import type { Keys } from "./keys.ts";
import { prepareServerFolder, type ServerSettings } from "./settings.ts";
import { Sharing } from "./sharing.ts";

export interface Common extends Disposable {
  team: Sharing;
  quotaOf(user: string): SpendQuota | undefined;
}

/** The caller holds the server's lock. */
export function openCommon(
  { rules }: ServerSettings,
  keys: Keys,
  engineOf: (user: string) => Engine | undefined,
): Common {
  const database = new Database(join(prepareServerFolder(rules.serverHome), "team.db"), { create: true, strict: true });
  database.run(
    "PRAGMA journal_mode = WAL; CREATE TABLE IF NOT EXISTS budgets (id TEXT PRIMARY KEY, doc TEXT NOT NULL)",
  );
  const ledger = new Ledger({
    budgets: new Table(database, "budgets"),
    transaction: (work) => database.transaction(work)(),
  });
  const { spendUsd } = rules.quotas;
  return {
    team: new Sharing(database, keys, engineOf),
    quotaOf: (user) => (spendUsd ? new MonthlyQuota(ledger, user, spendUsd) : undefined),
    [Symbol.dispose]: () => database.close(),
  };
}
