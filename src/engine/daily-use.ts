import type { DailyUse, Grouping, UsageTotals } from "../api/usage-report.ts";
import type { Store } from "./store/store.ts";

const DAY_MS = 86_400_000;

/** For the last `days` days in UTC, oldest first. A day's use is the total since it began, less that since the next. */
export function dailyUse({ usage }: Store, by: Grouping, days: number): DailyUse[] {
  function totalsSince(day: string): [string | null, UsageTotals][] {
    const { byProject, byAgent, byModel } = usage.report(Date.parse(day));
    if (by === "project") return byProject.map((row) => [row.project, row]);
    return by === "agent" ? byAgent.map((row) => [row.agent, row]) : byModel.map((row) => [row.model, row]);
  }
  const firstDay = (Math.floor(Date.now() / DAY_MS) - days + 1) * DAY_MS;
  const totals = usage.report(firstDay).byDay.map(({ day }) => ({ day, since: new Map(totalsSince(day)) }));
  return totals.flatMap(({ day, since }, at) =>
    [...since].flatMap(([name, { calls, totalTokens, knownCostUsd }]) => {
      const later = totals[at + 1]?.since.get(name) ?? { calls: 0, totalTokens: 0, knownCostUsd: 0 };
      if (calls === later.calls) return [];
      const cost = Math.max(0, Number((knownCostUsd - later.knownCostUsd).toFixed(9)));
      return { day, name, totalTokens: totalTokens - later.totalTokens, knownCostUsd: cost };
    }),
  );
}
