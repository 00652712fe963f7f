import * as v from "valibot";
import { TurnRequest } from "./prompt.ts";
import type { ViewerFrame } from "./terminal.ts";

/** A terminal larger than any screen gets the largest that we emulate. */
const side = (least: number, most: number): v.GenericSchema<number> =>
  v.pipe(
    v.number(),
    v.integer(),
    v.minValue(1),
    v.transform((cells) => Math.min(Math.max(cells, least), most)),
  );
const Cols = side(2, 1000);
const Rows = side(1, 500);

/** POST …/runtime/terminals starts a shell. */
export const ShellRequest = v.object({ cols: v.optional(Cols, 120), rows: v.optional(Rows, 36) });

/** POST …/runtime/agents/sessions/{sessionId}/interactive. GET there gives the state, and DELETE ends it. */
export const InteractiveRequest = v.object({
  ...v.omit(TurnRequest, [
    "id",
    "parts",
    "sessionId",
    "timeoutMs",
    "verify",
    "reportChanges",
    "budget",
    "budgetId",
    "clientTools",
  ]).entries,
  ...ShellRequest.entries,
  initialPrompt: v.string(),
});
export type InteractiveRequestInput = v.InferInput<typeof InteractiveRequest>;
export type InteractiveRequest = v.InferOutput<typeof InteractiveRequest>;

export const ViewerMessage: v.GenericSchema<string, ViewerFrame> = v.pipe(
  v.string(),
  v.parseJson(),
  v.variant("type", [
    v.object({ type: v.picklist(["init", "resize"]), cols: Cols, rows: Rows }),
    v.object({ type: v.literal("input"), data: v.string() }),
  ]),
);
