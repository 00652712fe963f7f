// One agent's turn, and the diff that it leaves.
import { type Agent, type AgentResult, agentResultOf, hasFinished, promptOf } from "../../api/fleet-run.ts";
import { keptSandboxNotes } from "../../api/kept-sandbox.ts";
import type { PromptResult } from "../../api/prompt.ts";
import { PromptFold } from "../../api/prompt-fold.ts";
import { TangleError } from "../../base/errors.ts";
import { captureChanges } from "../../engine/sandboxes/capture.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import type { ActiveRun } from "../kind.ts";
import { resultsOf } from "../records.ts";
import { runTurn } from "../turn.ts";
import type { FleetShapes } from "./state.ts";

type Run = ActiveRun<FleetShapes>;

async function saveDiff(run: Run, name: string, turn: PromptResult): Promise<Pick<AgentResult, "changes" | "notes">> {
  // The work of a cancelled agent is saved too.
  const context = { ...run.context, signal: run.context.work.signal };
  const { store, pool, caller } = context;
  const { sandboxId } = turn;
  try {
    context.signal.throwIfAborted();
    const sandbox = findSandbox(context, sandboxId);
    const changes = turn.changes ?? (await pool.use(sandbox, caller, (box) => captureChanges(context, sandbox, box)));
    const { id, files, additions, deletions } = changes;
    const notes = changes.notes?.length ? keptSandboxNotes(sandboxId, changes.notes) : undefined;
    const replacesEarlier = (): boolean => resultsOf(store, run.record.id).some((result) => result.name === name);
    if (files.length > 0 || replacesEarlier()) {
      store.changes.update(id, { runId: run.record.id });
      run.setResult({ name, sandboxId, changes });
    }
    return { changes: files.length > 0 ? { id, files: files.length, additions, deletions } : undefined, notes };
  } catch (thrown) {
    const { code, summary } = TangleError.from(thrown);
    if (code !== "NOT_FOUND") run.setResult({ name, sandboxId });
    const message = `The diff of ${name} could not be saved from sandbox ${sandboxId}. ${summary}`;
    run.log({ event: "warning", data: { message } });
    return {};
  }
}

export async function runAgent(run: Run, agent: Agent, sandboxId: string, budgetId?: string): Promise<void> {
  const { context, record, secrets } = run;
  const { executions } = context.store;
  const { agentId } = agent;
  const prompt = promptOf(record.spec, agent);
  const reportChanges = record.state?.hasDiffs;
  // Going on with the same execution keeps its conversation, and replays one that ended before it could be logged.
  const executionId = `exe_${Bun.SHA256.hash(`${sandboxId}/${agentId}`, "hex").slice(0, 32)}`;
  const earlier = executions.get(executionId);
  if (!hasFinished(earlier?.error?.code)) executions.update(executionId, { status: "interrupted" });

  const order = { ...prompt, secrets, budgetId, reportChanges, executionId };
  const { result: turn } = await Promise.try(() => runTurn(context, findSandbox(context, sandboxId), order)).catch(
    (thrown) => new PromptFold().finish({ sandboxId, durationMs: 0 }, TangleError.from(thrown)),
  );
  for (const message of turn.warnings) run.log({ event: "warning", data: { message } });
  const diff = reportChanges && (await saveDiff(run, agentId, turn));
  run.log({ event: "agent.finished", data: { ...agentResultOf(agentId, prompt.backend.type, turn), ...diff } });
}
