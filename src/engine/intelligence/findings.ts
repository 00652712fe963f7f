// Adds up what the records and the turns' logs say of some sandboxes.
import type { Findings } from "../../api/intelligence.ts";
import type { ToolState, TurnEvent } from "../../api/prompt.ts";
import { noCost, sumCosts } from "../../api/usage.ts";
import type { Engine } from "../engine.ts";
import { EventLog } from "../event-log.ts";
import type { ExecutionRecord, SandboxRecord } from "../store/store.ts";
import { turnLogPath } from "../turns/turns.ts";

const MAX_LISTED = 20;
const MAX_TEXT_LENGTH = 500;
const EVENTS_BETWEEN_PAUSES = 2000;

const cut = (text: string): string => text.slice(0, MAX_TEXT_LENGTH).toWellFormed();

/** How often each thing was tried, and how often it failed. */
class Tally {
  /** By hash, since a command may hold a whole file. */
  private readonly rows = new Map<number | bigint, { name: string; count: number; failed: number }>();

  add(name: string, hasFailed: boolean): void {
    const key = Bun.hash(name);
    const row = this.rows.get(key) ?? { name: cut(name), count: 0, failed: 0 };
    this.rows.set(key, { ...row, count: row.count + 1, failed: row.failed + Number(hasFailed) });
  }

  get commonestFirst(): { name: string; count: number; failed: number }[] {
    return [...this.rows.values()].sort((left, right) => right.count - left.count);
  }
}

function commandOf({ input }: ToolState): string {
  const { command, cmd, commands } = Object(input) as Record<string, unknown>;
  const words = [command ?? cmd ?? commands].flat();
  return words.every((word) => typeof word === "string") ? words.join(" ").trim() : "";
}

/** A turn's tool calls as each last stood, and how long it took if it has ended. */
async function readTurn(path: string): Promise<{ calls: { tool: string; state: ToolState }[]; ms: number }> {
  const calls = new Map<string, { tool: string; state: ToolState }>();
  let [ms, seen] = [0, 0];
  for (const [{ event, data }] of new EventLog<TurnEvent>(path).read()) {
    if (event === "result") ms = data.timing.totalMs;
    if (event === "message.part.updated" && data.part.type === "tool") {
      const { id, tool, state } = data.part;
      calls.set(id, { tool, state: { status: state.status, input: state.input } });
    }
    // A long log must not hold up the engine's other work.
    if (++seen % EVENTS_BETWEEN_PAUSES === 0) await Bun.sleep(0);
  }
  return { calls: [...calls.values()], ms };
}

export async function findingsOn(
  { store, pool }: Pick<Engine, "store" | "pool">,
  sandboxes: SandboxRecord[],
): Promise<Findings> {
  const executions = sandboxes.flatMap(({ id }) => store.executions.where("sandboxId", id));
  // A terminal has a cost and may fail, but keeps no log.
  const turns = executions.filter(({ terminal }) => !terminal);
  const [tools, commands] = [new Tally(), new Tally()];
  let turnsMs = 0;
  for (const { id, sandboxId } of turns) {
    const { calls, ms } = await readTurn(turnLogPath(pool, sandboxId, id));
    turnsMs += ms;
    for (const { tool, state } of calls) {
      const [command, hasFailed] = [commandOf(state), state.status === "error" || state.status === "failed"];
      tools.add(tool, hasFailed);
      if (command) commands.add(command, hasFailed);
    }
  }
  const count = (wanted: ExecutionRecord["status"]): number => turns.filter(({ status }) => status === wanted).length;
  const byTool = tools.commonestFirst.map(({ name, ...counts }) => ({ tool: name, ...counts }));
  const failures = executions.flatMap(({ id: executionId, sandboxId, terminal, error = terminal?.ending?.error }) =>
    error ? { sandboxId, executionId, code: error.code, message: cut(error.message) } : [],
  );
  const repeated = commands.commonestFirst.filter(({ count }) => count > 1);
  return {
    time: { runtimeMs: sandboxes.reduce((sum, { id }) => sum + pool.runtimeMs(id), 0), turnsMs },
    cost: executions.reduce(sumCosts, noCost()),
    turns: {
      total: turns.length,
      completed: count("completed"),
      failed: count("failed"),
      interrupted: count("interrupted"),
      running: count("running"),
    },
    toolCalls: {
      total: byTool.reduce((sum, { count }) => sum + count, 0),
      failed: byTool.reduce((sum, { failed }) => sum + failed, 0),
      byTool: byTool.slice(0, MAX_LISTED),
    },
    failures: failures.reverse().slice(0, MAX_LISTED),
    repeatedCommands: repeated.slice(0, MAX_LISTED).map(({ name, ...counts }) => ({ command: name, ...counts })),
    refusedHosts: [...new Set(sandboxes.flatMap(({ refusedHosts = [] }) => refusedHosts))],
  };
}
