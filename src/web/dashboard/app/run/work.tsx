// A result's diff, as it ended or as it stood after one of its steps.
import type { VNode } from "preact";
import type { Changes } from "../../../../api/changes.ts";
import type { RunDetails } from "../../../../api/run.ts";
import type { Step } from "../../../../api/step.ts";
import { formatCost, plural } from "../../../../base/format.ts";
import { printable } from "../../../text.ts";
import { changed, navigate } from "../address.ts";
import { api } from "../api.ts";
import { type Loaded, POLL_MS, useLoaded } from "../live.ts";

export interface Work extends Loaded<Changes | null> {
  steps: Step[];
  /** The step that the user has gone back to. */
  step?: number;
  /** The step that `data` is of: that one, or the last finished step of an agent at work. */
  shownStep?: number;
}

/** Saved once for each step, however often the timeline passes over it. */
const atStep = new Map<string, Changes>();

async function changesAt(id: string, result: string | undefined, step: number): Promise<Changes> {
  const key = JSON.stringify([id, result, step]);
  const changes =
    atStep.get(key) ?? (await api("POST /v1/runs/{id}/changes", { params: { id }, body: { step, result } }));
  atStep.set(key, changes);
  return changes;
}

export const savedChanges = (id: string, signal?: AbortSignal): Promise<Changes> =>
  api("GET /v1/changes/{id}", { params: { id }, signal });

/** An agent at work has a name before it has a result. */
export function useWork(
  { id, status, endedAt, results }: RunDetails,
  name: string | undefined,
  step: number | undefined,
): Work {
  const [result, isRunning] = [results.find((one) => one.name === name), status === "running"];
  const loadSteps = (signal: AbortSignal) =>
    api("GET /v1/runs/{id}/steps", { params: { id }, query: { result: name }, signal });
  const steps =
    useLoaded(`${id} ${name}`, loadSteps, { everyMs: isRunning ? POLL_MS : undefined, version: endedAt }).data?.steps ??
    [];
  // An agent at work may be half way through a file, so the diff follows its finished steps.
  const shown = step ?? (isRunning && !result?.changesId ? steps.findLast(({ kept }) => kept)?.number : undefined);
  async function load(signal: AbortSignal): Promise<Changes | null> {
    if (shown) return changesAt(id, name, shown);
    if (result?.changesId) return savedChanges(result.changesId, signal);
    if (isRunning || !result?.sandboxId) return null;
    return api("POST /v1/sandboxes/{id}/changes", { params: { id: result.sandboxId } });
  }
  // The old diff stays while the next one loads, so its step travels with it.
  const loadWithStep = async (signal: AbortSignal) => ({ changes: await load(signal), shown });
  const version = `${shown} ${result?.changesId} ${status}`;
  const { data, error } = useLoaded(`${id} ${name} ${step}`, loadWithStep, { version });
  return { data: data?.changes, error, steps, step, shownStep: data?.shown };
}

export function Timeline({ steps, step }: Work): VNode | null {
  const shown = steps[(step ?? 0) - 1];
  if (steps.length < 2) return null;
  const end = steps.length + 1;
  const title = shown ? `After step ${step} of ${steps.length}` : `All ${plural(steps.length, "step")}`;
  const ran = shown?.ran.map(({ tool, input }) => `${tool} ${input}`).join("; ") || "the answer";
  return (
    <div class="timeline card">
      <div>
        <b>{title}</b>
        {shown ? (
          <>
            <code class="ran">{printable(ran)}</code>
            <span class="dim">
              {plural(shown.changedCount, "file")} · {formatCost(shown.costUsd)}
            </span>
          </>
        ) : (
          <span class="dim">Slide back to see the files as they were</span>
        )}
      </div>
      <input
        type="range"
        aria-label="Step"
        aria-valuetext={title}
        min={1}
        max={end}
        value={step ?? end}
        onInput={({ currentTarget: { valueAsNumber } }) =>
          navigate(changed({ step: valueAsNumber < end ? valueAsNumber : undefined }), { replace: true })
        }
      />
      <div class="ticks" aria-hidden="true">
        {steps.length <= 100 &&
          steps.map(({ number, changedCount }) => <i key={number} class={changedCount > 0 ? "wrote" : ""} />)}
        <i />
      </div>
    </div>
  );
}
