import type { Fleet } from "../api/fleet.ts";
import type { AgentResult, FleetRun } from "../api/fleet-run.ts";
import { keptSandboxNotes } from "../api/kept-sandbox.ts";
import type { PromptResult } from "../api/prompt.ts";
import { PromptFold } from "../api/prompt-fold.ts";
import type { CreateSandboxInput } from "../api/sandbox.ts";
import { TangleError } from "../base/errors.ts";
import { captureChanges } from "../client/changes.ts";
import { type Client, createClient } from "../client/client.ts";
import { deleteFleet, getFleet, keepDiff } from "../client/fleets.ts";
import { runPrompt } from "../client/prompt.ts";
import { backendOf } from "./agents.ts";
import { type CreateWatcher, createFleet, type FleetPlan, uninterruptible } from "./create.ts";
import type { Agent } from "./placement.ts";

const CANCEL_POLL_MS = 500;

export interface RunPlan extends Omit<FleetPlan, "machines"> {
  /** The agents of each machine. With a source, there is one to a machine, so that its diff is its own. */
  groups: Agent[][];
  machine: CreateSandboxInput;
  secrets?: Record<string, string>;
  timeoutMs?: number;
  keep: boolean;
}

export interface RunWatcher extends CreateWatcher {
  started(fleet: Fleet): void;
  finished(result: AgentResult): void;
}

function statusOf({ success, status, errorCode }: PromptResult): AgentResult["status"] {
  if (success) return "completed";
  if (status === "budget_exhausted") return status;
  return errorCode === "CANCELLED" ? "cancelled" : "failed";
}

/** The engine interrupts the turns that are running; this catches those that had yet to begin. */
function watchForCancel(client: Client, fleetId: string): { signal: AbortSignal } & Disposable {
  const cancel = new AbortController();
  const timer = setInterval(async () => {
    const fleet = await getFleet(client, fleetId).catch(() => undefined);
    if (fleet?.cancelledAt) cancel.abort(new TangleError("CANCELLED", "The fleet was cancelled"));
  }, CANCEL_POLL_MS);
  const signal = client.signal ? AbortSignal.any([client.signal, cancel.signal]) : cancel.signal;
  return { signal, [Symbol.dispose]: () => clearInterval(timer) };
}

export async function runFleet(client: Client, plan: RunPlan, watcher: RunWatcher): Promise<FleetRun> {
  const { groups, machine: request, secrets, timeoutMs, keep, ...fleetPlan } = plan;
  const began = performance.now();
  const machines = groups.map((_, index) => ({ machineId: `worker-${index}`, request }));
  const agentIds = groups.flat().map(({ agentId }) => agentId);
  const fleet = await createFleet(client, { ...fleetPlan, machines }, watcher, agentIds);
  const createMs = Math.round(performance.now() - began);
  const { id: fleetId, budgetId } = fleet;
  watcher.started(fleet);
  const steady = uninterruptible(client);
  using cancel = watchForCancel(client, fleetId);
  const cancellable = createClient(client.target, { signal: cancel.signal });
  let holdsWork = false;

  async function saveDiff(agentId: string, turn: PromptResult): Promise<Pick<AgentResult, "changes" | "notes">> {
    try {
      const changes = turn.changes ?? (await captureChanges(steady, turn.sandboxId));
      const notes = changes.notes?.length ? keptSandboxNotes(turn.sandboxId, changes.notes) : undefined;
      if (notes) holdsWork = true;
      if (changes.files.length === 0) return { notes };
      const { id, files, additions, deletions } = await keepDiff(steady, fleetId, agentId, changes.id);
      return { changes: { id, files: files.length, additions, deletions }, notes };
    } catch (thrown) {
      const { code, summary } = TangleError.from(thrown);
      holdsWork ||= code !== "NOT_FOUND";
      watcher.warn(`The diff of ${agentId} could not be saved from sandbox ${turn.sandboxId}. ${summary}`);
      return {};
    }
  }

  async function runAgent(agent: Agent, sandboxId: string): Promise<AgentResult> {
    const { agentId, task: text, harness } = agent;
    const reportChanges = request.source !== undefined;
    const prompt = { text, sessionId: agentId, backend: backendOf(agent), secrets, timeoutMs, budgetId, reportChanges };
    const { result: turn } = await runPrompt(cancellable, sandboxId, prompt).catch((thrown) =>
      new PromptFold().finish({ sandboxId, durationMs: 0 }, TangleError.from(thrown)),
    );
    for (const warning of turn.warnings) watcher.warn(warning);
    const { response, durationMs, error, errorCode, costUsd, usage } = turn;
    const result: AgentResult = {
      ...{ agentId, status: statusOf(turn), result: response, durationMs, error, errorCode, costUsd },
      ...{ usage, harness, sandboxId },
      ...(reportChanges && (await saveDiff(agentId, turn))),
    };
    watcher.finished(result);
    return result;
  }

  const seats = fleet.machines.map(({ machineId, sandboxId }, index) => ({
    machineId,
    sandboxId,
    agents: groups[index] ?? [],
  }));
  const results = await Promise.all(
    seats.flatMap(({ sandboxId, agents }) => agents.map((agent) => runAgent(agent, sandboxId))),
  );
  const spend = (await getFleet(steady, fleetId).catch(() => undefined))?.spend ?? null;
  let deleted = !keep && !holdsWork;
  if (deleted) {
    await deleteFleet(steady, fleetId, { continueOnError: true }).catch((thrown) => {
      const { code, summary } = TangleError.from(thrown);
      deleted = code === "NOT_FOUND";
      if (!deleted) watcher.warn(summary);
    });
  }
  const sandboxes = seats.map(({ agents, ...seat }) => ({ ...seat, agentIds: agents.map(({ agentId }) => agentId) }));
  return { fleetId, createMs, sandboxes, results, spend, deleted };
}
