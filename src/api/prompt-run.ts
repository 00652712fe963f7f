// The kind of run that `agent prompt` starts: one turn, in a sandbox that exists or in a new one.
import * as v from "valibot";
import { Text } from "../base/validate.ts";
import { type TurnEvent, TurnRequest } from "./prompt.ts";

export const PromptSpec = v.object({
  text: v.string(),
  /** Left out when the run brings a sandbox of its own. */
  sandboxId: v.optional(Text),
  ...v.omit(TurnRequest, ["id", "parts", "secrets", "budgetId"]).entries,
});
export type PromptSpec = v.InferOutput<typeof PromptSpec>;
export type PromptSpecInput = v.InferInput<typeof PromptSpec>;

/** What a prompt may be resumed with. */
export const PromptInput = v.pick(TurnRequest, ["timeoutMs"]);
export type PromptInput = v.InferOutput<typeof PromptInput>;

export type PromptEvent =
  | TurnEvent
  /** The run's own sandbox was made, or was deleted because nothing had been done in it. */
  | { event: "sandbox.created" | "sandbox.deleted"; data: { sandboxId: string; warnings?: string[] } };
