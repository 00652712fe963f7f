// A batch's transcripts as ATIF trajectories.

import { isControl } from "../../api/batch/names.ts";
import type { Batch, BatchResult } from "../../api/batch/result.ts";
import type { TRAJECTORY_ROUTES, Trajectory, TrajectoryStep } from "../../api/batch/trajectory.ts";
import type { Part, TurnEvent } from "../../api/prompt.ts";
import type { StreamOf } from "../../api/route.ts";
import type { Verification } from "../../api/verification.ts";
import { tryRead } from "../../base/try-read.ts";
import { failureNotice } from "../../engine/checks/prompts.ts";
import type { Context } from "../../engine/engine.ts";
import { EventLog } from "../../engine/event-log.ts";
import { isObject } from "../../formats/profile/shapes.ts";
import { findRun } from "../records.ts";
import { readRequest, resultsOf, transcriptPath } from "./records.ts";
import { promptOf } from "./tasks.ts";

type TrajectoryEvent = StreamOf<(typeof TRAJECTORY_ROUTES)["GET /v1/batches/{id}/trajectories"]>;

/** ATIF takes only an object, and some tools take a text. */
const argumentsOf = (input: unknown): Record<string, unknown> => (isObject(input) ? input : { input });

/** Folds a turn's events into steps. An agent's step is what it said, and the calls that it made before any answered. */
class Steps {
  readonly all: TrajectoryStep[] = [];
  private readonly byPart = new Map<string, TrajectoryStep>();
  private verification?: Verification;

  begin(source: TrajectoryStep["source"], message = ""): TrajectoryStep {
    const step = { step_id: this.all.length + 1, source, message };
    this.all.push(step);
    return step;
  }

  add({ event, data }: TurnEvent): void {
    if (event === "verify.completed") this.verification = data;
    else if (event === "verify.retry" && this.verification) this.begin("user", failureNotice(this.verification));
    else if (event !== "message.part.updated") return;
    else if (data.part.type === "tool") this.addTool(data.part);
    else {
      const step = this.byPart.get(data.part.id) ?? this.begin("agent");
      this.byPart.set(data.part.id, step);
      step.message += data.delta ?? "";
    }
  }

  private addTool({ id, tool, state: { status, input, output = "" } }: Extract<Part, { type: "tool" }>): void {
    if (status === "running") {
      const last = this.all.at(-1);
      const step = last?.source === "agent" && !last.observation ? last : this.begin("agent");
      this.byPart.set(id, step);
      step.tool_calls ??= [];
      step.tool_calls.push({ tool_call_id: id, function_name: tool, arguments: argumentsOf(input) });
      return;
    }
    const step = this.byPart.get(id);
    if (!step) return;
    step.observation ??= { results: [] };
    const extra = status === "completed" ? undefined : { is_error: true };
    step.observation.results.push({ source_call_id: id, content: output, extra });
  }
}

function trajectoryOf(home: string, batch: Batch, result: BatchResult, prompt?: string): Trajectory | undefined {
  const { index, taskId, backendId, backendType, rep, status, error, retries, usage, costUsd } = result;
  const { batchId, backends } = batch;
  const steps = new Steps();
  if (prompt) steps.begin("user", prompt);
  let hasBegun = false;
  for (const [event] of new EventLog<TurnEvent>(transcriptPath(home, batchId, index)).read()) {
    hasBegun = true;
    steps.add(event);
  }
  if (!hasBegun) return undefined;
  if (error) steps.begin("system", error);
  if (steps.all.length === 0) return undefined;
  return {
    schema_version: "ATIF-v1.8",
    session_id: `${batchId}-${index}`,
    // ATIF requires a version, and a turn does not record its agent's.
    agent: { name: backendType, version: "unknown", model_name: backends.find(({ id }) => id === backendId)?.model },
    steps: steps.all,
    notes: retries > 0 ? "The steps are those of the last attempt. The metrics cover every attempt." : undefined,
    final_metrics: {
      total_prompt_tokens: usage.inputTokens + usage.cacheReadInputTokens + usage.cacheCreationInputTokens,
      total_completion_tokens: usage.outputTokens,
      total_cached_tokens: usage.cacheReadInputTokens,
      total_cost_usd: costUsd,
      total_steps: steps.all.length,
    },
    extra: { batchId, taskId, backendId, rep, status, retries },
  };
}

/** One at a time. An execution with no agent, or that never started, has none. */
export function* trajectoriesOf({ store, home }: Context, batch: Batch): Generator<TrajectoryEvent> {
  // A batch in the first format has no stored request.
  const request = tryRead(() => readRequest(home, findRun(store, batch.batchId)));
  const prompts = new Map(request?.tasks.map((task) => [task.id, promptOf(request, task)]));
  for (const result of resultsOf(store, batch)) {
    const { taskId, backendId, backendType, rep } = result;
    const trajectory = !isControl(backendType) && trajectoryOf(home, batch, result, prompts.get(taskId));
    if (trajectory) yield { event: "trajectory", data: { taskId, backendId, rep, trajectory } };
  }
}
