// What a kind is given to drive one run with.
import type { LogEntry } from "../api/run.ts";
import { TangleError } from "../base/errors.ts";
import type { Context } from "../engine/engine.ts";
import type { EventLog } from "../engine/event-log.ts";
import { completeTemplate, startNewSandbox } from "../engine/sandboxes/create.ts";
import type { RunRecord } from "../engine/store/runs.ts";
import type { SandboxTemplate } from "../engine/store/templates.ts";
import type { ActiveRun, Shapes } from "./kind.ts";
import { historyOf, saveResult } from "./records.ts";

type Given = Pick<ActiveRun<Shapes>, "input" | "secrets" | "children" | "cancel" | "isCancelled">;

export function activeRun(
  context: Context,
  record: RunRecord,
  log: EventLog<LogEntry>,
  given: Given,
): ActiveRun<Shapes> {
  const { store, home } = context;
  const { id } = record;
  let template: Promise<SandboxTemplate> | undefined;

  async function install(): Promise<SandboxTemplate> {
    const plan = record.template;
    if (!plan) throw new TangleError("VALIDATION_ERROR", `A run of the kind ${record.kind} needs a sandbox`);
    if (plan.dependencies) return { ...plan, dependencies: plan.dependencies };
    const completed = await completeTemplate(context, plan, run.progress);
    store.runs.update(id, { template: completed });
    for (const message of completed.warnings ?? []) run.warn(message);
    return completed;
  }

  const run: ActiveRun<Shapes> = {
    ...given,
    record,
    context,
    progress: {
      step: async (message) => run.log({ event: "progress", data: { message } }),
      output: async (text) => run.log({ event: "output", data: { text } }),
    },
    log: (event) => log.append({ ...event, at: Date.now() }),
    warn: (message) => run.log({ event: "warning", data: { message } }),
    history: () => historyOf(home, id),
    save(state) {
      store.runs.update(id, { state });
      record.state = state;
    },
    setResult: (result) => saveResult(store, id, result),
    template() {
      template ??= install();
      return template;
    },
    releaseTemplate: () => store.runs.update(id, { template: undefined }),
    createSandbox: async (fields) =>
      startNewSandbox(context, { ...record.sandboxFields, template: await run.template(), runId: id, ...fields }),
  };
  return run;
}
