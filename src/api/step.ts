// A step is one answer of the model and the tools that it asked for.
import * as v from "valibot";
import { Changes } from "./changes.ts";
import type { Routes } from "./route.ts";
import { CostUsd, MaybeText, PROGRESS_EVENTS, Strings, wholeNumber } from "./schemas.ts";
import { Verification } from "./verification.ts";

export const Step = v.object({
  /** From 1, through all the turns of a run or of one of its results. */
  number: v.number(),
  /** Each tool, and what it was given. The step that only answers has none. */
  ran: v.array(v.object({ tool: v.string(), input: v.string() })),
  /** The first 100 of the files that it changed. */
  changed: Strings,
  changedCount: v.number(),
  /** The files as they stood after it can be had. */
  kept: v.boolean(),
  /** The next step began before they were read, so a file that both changed may be as the step before left it. */
  approximate: v.optional(v.boolean()),
  /** With the calls beside the conversation that came before it, such as one for a title. */
  totalTokens: v.number(),
  costUsd: CostUsd,
});
export type Step = v.InferOutput<typeof Step>;

const Bisection = v.object({
  /** The last step after which the check passes. */
  step: v.nullable(v.number()),
  /** What it proved there. */
  verification: v.optional(Verification),
  /** The steps that were checked, latest first. */
  checked: v.array(v.number()),
});
export type Bisection = v.InferOutput<typeof Bisection>;

/** `result` names one result of a batch or a fleet, each of which has steps of its own. */
const OfResult = { result: MaybeText };

export const STEP_ROUTES = {
  "GET /v1/runs/{id}/steps": {
    summary: "List a run's steps",
    query: OfResult,
    reply: v.object({ steps: v.array(Step) }),
  },
  "POST /v1/runs/{id}/changes": {
    summary: "Save a run's work as it stood after a step",
    body: v.object({ ...OfResult, step: wholeNumber(1) }),
    reply: Changes,
  },
  "POST /v1/runs/{id}/bisect": {
    summary: "Find the last step after which a run's check passes",
    body: v.object(OfResult),
    events: { ...PROGRESS_EVENTS, bisected: Bisection },
  },
} satisfies Routes;
