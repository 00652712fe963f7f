// A run while it goes on: a line for each visit that ends, and under them the visits that are running.

import type { VisitReport } from "../../../api/graph/report.ts";
import { brief, formatCost, formatCount, formatDuration, formatElapsed } from "../../format.ts";
import { clearTransient } from "../../output.ts";
import { animate, status } from "../../progress.ts";
import { canAnimate, STDERR, styleFor, terminalWidth } from "../../terminal.ts";

const LIVE_VISITS = 10;

export class RunProgress {
  private readonly running = new Map<string, { since: number; activity: string }>();
  private readonly animation = animate(() => this.frame());
  /** Set while a question has the terminal. */
  private held?: (() => void)[];

  began({ id, seat, attempts }: VisitReport): void {
    this.running.set(id, { since: Date.now(), activity: seat ?? "" });
    const again = attempts > 1 ? ` again (attempt ${attempts})` : "";
    if (!canAnimate(STDERR) || again) this.say("info", `${id} starts${again}${seat ? ` on ${seat}` : ""}`);
  }

  activity(id: string, text: string): void {
    const visit = this.running.get(id);
    if (visit) visit.activity = text;
  }

  ended({ id, kind, durationMs, usage, costUsd, route, error, result }: VisitReport): void {
    this.running.delete(id);
    if (error) this.say("fail", `${id}: ${brief(error.message, 200)}`);
    if (error || result === undefined) return;
    const { choice, exitCode } = (result ?? {}) as { choice?: string; exitCode?: number | null };
    const figures = {
      agent: [formatDuration(durationMs), `${formatCount(usage.totalTokens)} tokens`, formatCost(costUsd)],
      command: [formatDuration(durationMs), exitCode === null ? "timed out" : `exit ${exitCode}`],
      gate: [choice],
      check: [formatDuration(durationMs)],
    }[kind];
    this.say("success", `${id} · ${figures.join(" · ")}${route ? ` → ${brief(route.to, 60)}` : ""}`);
  }

  say(level: "info" | "success" | "warn" | "fail", line: string): void {
    if (this.held) this.held.push(() => status[level](line));
    else status[level](line);
  }

  /** Keeps off the terminal until `work` is done. */
  async aside<T>(work: () => Promise<T>): Promise<T> {
    const held: (() => void)[] = [];
    this.held = held;
    clearTransient();
    try {
      return await work();
    } finally {
      this.held = undefined;
      for (const print of held) print();
    }
  }

  private frame(): string[] | undefined {
    if (this.held || this.running.size === 0) return undefined;
    const lines = [...this.running].slice(0, LIVE_VISITS).map(([id, { since, activity }]) => {
      const time = formatElapsed(Date.now() - since);
      return `  ${brief([id, time, activity].filter(Boolean).join(" · "), terminalWidth(STDERR))}`;
    });
    if (this.running.size > LIVE_VISITS) lines.push(`  and ${this.running.size - LIVE_VISITS} more`);
    return lines.map(styleFor(STDERR).dim);
  }

  [Symbol.dispose](): void {
    this.animation[Symbol.dispose]();
  }
}
