// One turn of an agent, as the kinds of run ask for it.
import type { TurnEvent, TurnRequest } from "../api/prompt.ts";
import { PromptFold, type PromptOutcome, type PromptUpdate } from "../api/prompt-fold.ts";
import { TangleError } from "../base/errors.ts";
import { newId } from "../base/ids.ts";
import type { Context } from "../engine/engine.ts";
import type { SandboxRecord } from "../engine/store/store.ts";

export type TurnOrder = Omit<TurnRequest, "id" | "parts"> & {
  text: string;
  /** Giving one again joins or replays that turn. */
  executionId?: string;
};

export interface TurnWatcher {
  onEvent?(event: TurnEvent): void;
  /** Only new text, and each tool call once. */
  onUpdate?(update: PromptUpdate): void;
}

export const turnRequestOf = ({ text, executionId, ...options }: TurnOrder): TurnRequest => ({
  ...options,
  parts: [{ type: "text", text: Buffer.from(text).toString("base64") }],
});

/** A refused request throws. Once the turn has begun, a failure or a cancellation is returned in the outcome. */
export async function runTurn(
  context: Context,
  sandbox: SandboxRecord,
  order: TurnOrder,
  { onEvent, onUpdate }: TurnWatcher = {},
): Promise<PromptOutcome> {
  const { executionId = newId("exe") } = order;
  const began = performance.now();
  const fold = new PromptFold(onUpdate);
  context.signal.throwIfAborted();
  for await (const event of await context.turns.run(context, sandbox, turnRequestOf(order), executionId)) {
    fold.add(event);
    onEvent?.(event);
  }
  const facts = { sandboxId: sandbox.id, executionId, durationMs: Math.round(performance.now() - began) };
  return fold.finish(facts, new TangleError("INTERNAL", "The turn ended without a result"));
}
