// A prompt as a run. The hosted service has no runs, so there it is a sandbox and a turn.
import { PromptFold, type PromptOutcome, type PromptUpdate } from "../api/prompt-fold.ts";
import type { PromptEvent, PromptSpecInput } from "../api/prompt-run.ts";
import type { CommonEvent, Run, StartRunInput } from "../api/run.ts";
import { TangleError } from "../base/errors.ts";
import type { Client } from "./client.ts";
import { isHosted } from "./hosted/fit.ts";
import { refuseRunFlags } from "./hosted/lacking.ts";
import { runPrompt } from "./prompt.ts";
import { startRun } from "./runs.ts";
import { createSandbox } from "./sandboxes.ts";

export type PromptRunUpdate = PromptUpdate | CommonEvent | Extract<PromptEvent, { event: `sandbox.${string}` }>;
export type PromptRunRequest = Omit<StartRunInput, "kind"> & { spec: PromptSpecInput };

export interface PromptRun {
  run?: Run;
  /** Absent if the run goes on without this client, or stopped before it had a sandbox. */
  turn?: PromptOutcome;
  sandboxDeleted?: true;
}

async function promptOnHostedService(
  client: Client,
  { spec, sandbox, secrets, ...flags }: PromptRunRequest,
  onUpdate: (update: PromptRunUpdate) => void,
): Promise<PromptRun> {
  refuseRunFlags(flags);
  const { sandboxId, ...request } = spec;
  const id = sandboxId ?? (await createSandbox(client, sandbox ?? {}, onUpdate)).id;
  return { turn: await runPrompt(client, id, { ...request, secrets }, onUpdate) };
}

/** A request that is refused throws. Once there is a sandbox, every ending is an outcome. */
export async function startPrompt(
  client: Client,
  request: PromptRunRequest,
  onUpdate: (update: PromptRunUpdate) => void,
  onStart?: (run: Run) => void,
): Promise<PromptRun> {
  if (await isHosted(client)) return promptOnHostedService(client, request, onUpdate);
  const fold = new PromptFold(onUpdate);
  const outcome: PromptRun = {};
  let { sandboxId } = request.spec;
  let executionId: string | undefined;
  let began = performance.now();
  let cutShort: TangleError | undefined;
  try {
    outcome.run = await startRun<PromptEvent>(
      client,
      { ...request, kind: "prompt" },
      {
        onStart(run) {
          outcome.run = run;
          onStart?.(run);
        },
        onEvent({ at, ...update }) {
          if (update.event === "sandbox.created") sandboxId = update.data.sandboxId;
          if (update.event === "sandbox.deleted") outcome.sandboxDeleted = true;
          if (update.event === "execution.started") {
            executionId = update.data.executionId;
            began = performance.now();
          }
          const isOfTheTurn = executionId && !/^(sandbox|run)\./.test(update.event);
          if (isOfTheTurn) fold.add(update as never);
          else onUpdate(update as PromptRunUpdate);
        },
      },
    );
  } catch (thrown) {
    if (!outcome.run || !sandboxId || !(thrown instanceof TangleError)) throw thrown;
    cutShort = thrown;
  }
  if (request.detach || !sandboxId) return outcome;
  cutShort ??= TangleError.fromWire(outcome.run.error ?? { code: "INTERNAL", message: "The turn gave no result" });
  const durationMs = Math.round(performance.now() - began);
  return { ...outcome, turn: fold.finish({ sandboxId, executionId, durationMs }, cutShort) };
}
