// A batch while it runs: a board that redraws on a terminal, and a line for each event when asked.
import type { Batch, BatchEvent } from "../../api/batch/result.ts";
import { noCounts } from "../../api/batch/totals.ts";
import { executionLabel } from "../../api/batch/wording.ts";
import { addCost } from "../../api/usage.ts";
import { formatCost, formatCount, formatDuration, formatElapsed, plural, truncate } from "../format.ts";
import { printLine, printNote } from "../output.ts";
import { animate, createSpinner, status } from "../progress.ts";
import { oneLine } from "../sanitise.ts";
import { STDERR, styleFor } from "../terminal.ts";

const BAR_WIDTH = 20;
const SHOWN_ROWS = 6;

class Board {
  private readonly running = new Map<string, number>();
  private readonly counts = new Map<string, ReturnType<typeof noCounts>>();
  private readonly startedAt = performance.now();
  private costUsd: number | null = 0;
  private finished = 0;

  constructor(readonly batch: Batch) {
    for (const { id } of batch.backends) this.counts.set(id, noCounts());
  }

  add({ event, data }: BatchEvent): void {
    if (event === "task.started") this.running.set(executionLabel(data, this.batch), performance.now());
    if (event !== "task.completed" && event !== "task.failed") return;
    const counts = this.counts.get(data.backendId);
    if (counts) counts[data.status]++;
    this.running.delete(executionLabel(data, this.batch));
    this.costUsd = addCost(this.costUsd, data.costUsd);
    this.finished++;
  }

  lines(): string[] {
    const { cyan, dim } = styleFor(STDERR);
    const { totalTasks, reps, backends } = this.batch;
    const since = (time: number): string => formatElapsed(performance.now() - time);
    const nameWidth = Math.max(...backends.map(({ id }) => id.length));
    const bars = [...this.counts].slice(0, SHOWN_ROWS).map(([id, counts]) => {
      const seen = Object.entries(counts).filter(([, count]) => count > 0);
      const filled = Math.round((BAR_WIDTH * seen.reduce((sum, [, count]) => sum + count, 0)) / (totalTasks * reps));
      const bar = "█".repeat(filled).padEnd(BAR_WIDTH, "░");
      return `  ${oneLine(id).padEnd(nameWidth)}  ${bar}  ${seen.map(([name, count]) => `${count} ${name}`).join(", ")}`;
    });
    const active = [...this.running]
      .slice(0, SHOWN_ROWS)
      .map(([label, at]) => dim(`  ▸ ${oneLine(label)}  ${since(at)}`));
    const done = `${formatCount(this.finished)}/${formatCount(totalTasks * reps * backends.length)} done`;
    const heading = [done, `${this.running.size} running`, `cost ${formatCost(this.costUsd)}`, since(this.startedAt)];
    return [cyan(heading.join(" · ")), ...bars, ...active];
  }
}

export function eventLine({ event, data }: BatchEvent, batch: Pick<Batch, "reps">): string | undefined {
  if (event === "task.started") return `${event} ${executionLabel(data, batch)}`;
  if (event === "task.retry") return `${event} ${executionLabel(data, batch)}, attempt ${data.attempt}: ${data.error}`;
  if (event === "task.completed")
    return `${event} ${executionLabel(data, batch)} in ${formatDuration(data.durationMs)}`;
  return event === "task.failed"
    ? `${event} ${executionLabel(data, batch)}, ${data.status ?? "failed"}: ${data.error}`
    : undefined;
}

export function createBatchProgress(stream: boolean, json: boolean): Disposable & { update(event: BatchEvent): void } {
  const shown = new DisposableStack();
  const spinner = shown.use(createSpinner());
  let board: Board | undefined;
  shown.use(animate(() => board?.lines()));
  spinner.show("Preparing the batch");

  function update(update: BatchEvent): void {
    spinner.follow(update);
    board?.add(update);
    if (update.event === "batch.started") {
      const { batchId, totalTasks, backends, reps } = update.data;
      spinner[Symbol.dispose]();
      const repeats = reps > 1 ? `, ${reps} times each` : "";
      const size = `${plural(totalTasks, "task")} on ${plural(backends.length, "backend")}${repeats}`;
      // It starts again under the next engine.
      if (!board) status.info(`Batch ${batchId}: ${size}`);
      board = new Board(update.data);
    }
    const line = stream && eventLine(update, board?.batch ?? { reps: 1 });
    if (line) (json ? printNote : printLine)(truncate(oneLine(line), 300));
  }
  return Object.assign(shown, { update });
}
