// The first format kept a supervised run as a journal of the same entries, and knew its sandboxes by their names.
import type { RunStatus } from "../../api/run.ts";
import { stateOf, type TeamEntry } from "../../api/supervisor-log.ts";
import { saveResult } from "../records.ts";
import type { FirstFormat } from "../upgrade/first-format.ts";
import { resultOf, shortfall } from "./report.ts";

export function upgradeSupervisedRuns({ engine: { store }, journals, addRun }: FirstFormat): void {
  const sandboxes = store.sandboxes.all();
  for (const [id, { startedAt: createdAt, endedAt, ...journal }] of journals) {
    const entries = [...journal.entries] as TeamEntry[];
    const [first] = entries;
    if (!/^run_\w+$/.test(id) || first?.type !== "started" || !first.plan) continue;
    // Early journals have no entry for the delivery, and only the closed budget tells of it.
    if (store.budgets.get(id)?.closed && entries.at(-1)?.type !== "delivered") entries.push({ type: "delivered" });
    const state = stateOf(entries);
    if (!state) continue;

    const { lead, sandboxId, ...spec } = first.plan;
    const sandbox = store.sandboxes.get(sandboxId);
    const error = state.delivered ? shortfall(id, state)?.toWire() : undefined;
    // None can go on without its sandbox.
    let status: RunStatus = sandbox ? "interrupted" : "cancelled";
    if (state.delivered) status = error ? "failed" : "completed";
    const log = entries.map((data) => ({ event: "team", data, at: Date.parse(endedAt) }));
    const facts = { id, kind: "supervise", task: spec.task, status, error, createdAt, endedAt };
    addRun({ ...facts, spec, state: { lead } }, log, sandbox?.template.snapshot);

    const own = sandboxes.filter((one) => one.id === sandboxId || one.name.startsWith(`${id}-`));
    for (const one of own) store.sandboxes.update(one.id, { runId: id });
    if (!sandbox) continue;
    const saved = store.changes.where("sandboxId", sandboxId);
    const applied = saved.some(({ taken, changes }) => taken && changes.result === state.head.result);
    saveResult(store, id, resultOf(state), applied);
  }
}
