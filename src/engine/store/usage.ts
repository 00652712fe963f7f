// A row for each model call, kept when its run and its sandbox go, and their sums for each day. Compute time too.

import type { Database } from "bun:sqlite";
import type { Resources } from "../../api/sandbox.ts";
import { type Cost, type Usage, usageOf } from "../../api/usage.ts";
import type { UsageReport, UsageTotals } from "../../api/usage-report.ts";
import type { Author } from "../../api/verification.ts";

export interface UsageRecord extends Cost {
  /** Given when it is first saved. */
  id?: number;
  /** In milliseconds since 1970. */
  at: number;
  /** The outermost run that it was made for. */
  runId?: string;
  /** The run that made it, if that is another. */
  childRunId?: string;
  project?: string;
  agent?: string;
  model?: string;
  /** It has been sent and not yet answered, and so is in no total. */
  isOpen?: boolean;
}

type Value = string | number | null;
type Group = "day" | "project" | "agent" | "model";
type Sums = Omit<UsageTotals, "costUsd">;

const DAY_MS = 86_400_000;
const TOKENS = Object.keys(usageOf()) as (keyof Usage)[];
const SUMS = [...TOKENS, "knownCostUsd", "calls", "callsOfUnknownCost"];
const COLUMNS = ["id", "at", "runId", "childRunId", "project", "agent", "model", "isOpen", "costUsd", ...TOKENS];

/** Calls that have ended, in the shape of `usageByDay`. With a `sign` of -1, adding them takes them away. */
const endedCalls = (where: string, sign: 1 | -1 = 1): string =>
  `SELECT date(at / 1000, 'unixepoch') AS day, project, agent, model,
     ${TOKENS.map((column) => `${sign} * ${column} AS ${column}`)},
     ${sign} * ifnull(costUsd, 0) AS knownCostUsd, ${sign} AS calls, ${sign} * (costUsd IS NULL) AS callsOfUnknownCost
   FROM usage WHERE NOT isOpen AND ${where}`;

const addToDay = (sign: 1 | -1): string =>
  `INSERT INTO usageByDay (day, project, agent, model, ${SUMS}) ${endedCalls("id = ?", sign)}
   ON CONFLICT DO UPDATE SET ${SUMS.map((column) => `${column} = ${column} + excluded.${column}`)}`;

const SAVE = `INSERT OR REPLACE INTO usage (${COLUMNS}) VALUES (${COLUMNS.map(() => "?")})`;
const TOTALS = SUMS.map((column) => `total(${column}) AS ${column}`).join();
/** Whole days come from their sums, so that only the calls of the first day, if it is cut, are read. */
const SINCE = `SELECT day, project, agent, model, ${SUMS} FROM usageByDay WHERE day >= date(?2 / 1000, 'unixepoch')
  UNION ALL ${endedCalls("at >= ?1 AND at < ?2")}`;

const firstWholeDay = (since: number): number => Math.ceil(since / DAY_MS) * DAY_MS;

/** One call of unknown cost makes the sum unknown. */
const withCost = <Row extends Sums>(row: Row): Row & UsageTotals => ({
  ...row,
  costUsd: row.callsOfUnknownCost > 0 ? null : row.knownCostUsd,
});

export const gpusOf = ({ accelerator }: Resources = {}): number => (accelerator ? (accelerator.count ?? 1) : 0);

/** Each stretch that a sandbox ran is a row of `reports` with no subject, whose id sorts by when it was last noted. */
const stretchId = (endedAt: number): string => `compute ${new Date(endedAt).toISOString()}`;
const COMPUTE_SINCE = `SELECT total(ms) AS ms, total(ms * gpus) AS gpuMs FROM (
  SELECT min(doc ->> 'ms', (doc ->> 'endedAt') - ?1) AS ms, doc ->> 'gpus' AS gpus
  FROM reports WHERE id >= ?2 AND id < 'compute!')`;

export class UsageTable {
  constructor(
    private readonly database: Database,
    /** Wraps each query, to report a damaged file as such. */
    private readonly guard: <T>(query: () => T) => T,
  ) {}

  /** Adds the record and gives it its id, or replaces the one that has that id. */
  save(record: UsageRecord): void {
    const { id = null, at, runId = null, childRunId = null, project = "", agent = "", model = "" } = record;
    const counts = TOKENS.map((column) => record.usage[column]);
    const values = [id, at, runId, childRunId, project, agent, model, Number(record.isOpen ?? 0), record.costUsd];
    record.id = this.write(() => {
      if (id !== null) this.database.query(addToDay(-1)).run(id);
      const saved = Number(this.database.query(SAVE).run(...values, ...counts).lastInsertRowid);
      this.database.query(addToDay(1)).run(saved);
      return saved;
    });
  }

  /** Those that the last engine left open may have been charged for, and now count at an unknown cost. */
  endOpenCalls(): void {
    for (const { id } of this.read<{ id: number }>("SELECT id FROM usage WHERE isOpen")) {
      this.write(() => {
        this.database.query("UPDATE usage SET isOpen = 0 WHERE id = ?").run(id);
        this.database.query(addToDay(1)).run(id);
      });
    }
  }

  /** Records that a sandbox with these resources has run for `ms`, until now, in place of an earlier record. Returns its id. */
  noteCompute({ ms, resources }: { ms: number; resources?: Resources }, replaces = ""): string {
    const endedAt = Date.now();
    const id = `${stretchId(endedAt)} ${crypto.randomUUID()}`;
    const doc = JSON.stringify({ endedAt, ms, gpus: gpusOf(resources) });
    this.write(() => {
      this.database.query("DELETE FROM reports WHERE id = ?").run(replaces);
      this.database.query("INSERT INTO reports (id, doc) VALUES (?, ?)").run(id, doc);
    });
    return id;
  }

  /** How much of the recorded stretches lies after `since`. */
  computeSince(since: number): { ms: number; gpuMs: number } {
    const [sums = { ms: 0, gpuMs: 0 }] = this.read<{ ms: number; gpuMs: number }>(
      COMPUTE_SINCE,
      since,
      stretchId(since),
    );
    return sums;
  }

  /** The agents and models that a run used, for its receipt. */
  authorOf(runId: string): Author {
    const names =
      "group_concat(DISTINCT nullif(agent, '')) AS agent, group_concat(DISTINCT nullif(model, '')) AS model";
    const [used] = this.read<Author>(`SELECT ${names} FROM usage WHERE runId = ?1 OR childRunId = ?1`, runId);
    return { agent: used?.agent ?? undefined, model: used?.model ?? undefined, ...this.spentBy(runId) };
  }

  spentBy(runId: string): Pick<UsageTotals, "totalTokens" | "costUsd"> {
    const [sums] = this.read<Sums>(`SELECT ${TOTALS} FROM (${endedCalls("(runId = ?1 OR childRunId = ?1)")})`, runId);
    const { totalTokens, costUsd } = withCost(sums as Sums);
    return { totalTokens, costUsd };
  }

  /** `since` is in milliseconds since 1970. */
  report(since: number): UsageReport {
    const [sums] = this.read<Sums>(`SELECT ${TOTALS} FROM (${SINCE})`, since, firstWholeDay(since));
    return {
      ...withCost(sums as Sums),
      byDay: this.totalsBy("day", since),
      byProject: this.totalsBy("project", since),
      byAgent: this.totalsBy("agent", since),
      byModel: this.totalsBy("model", since),
    };
  }

  totalsBy<Name extends Group>(group: Name, since = 0): (Record<Name, string> & UsageTotals)[] {
    const order = group === "day" ? "day" : "totalTokens DESC";
    const query = `SELECT nullif(${group}, '') AS ${group}, ${TOTALS} FROM (${SINCE}) GROUP BY 1 ORDER BY ${order}`;
    return this.read<Record<Name, string> & Sums>(query, since, firstWholeDay(since)).map(withCost);
  }

  private read<Row>(query: string, ...values: Value[]): Row[] {
    return this.guard(() => this.database.query<Row, Value[]>(query).all(...values));
  }

  private write<T>(work: () => T): T {
    return this.guard(this.database.transaction(work));
  }
}
