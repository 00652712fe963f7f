// The schemas that several resources share.
import * as v from "valibot";
import type { WireError } from "../base/errors.ts";
import { LIMITS } from "../base/names.ts";

export const wholeNumber = (min: number, max: number = Number.MAX_SAFE_INTEGER) =>
  v.pipe(v.number(), v.integer(), v.minValue(min), v.maxValue(max));
/** A name of the given form, which flags check too. */
export const matching = ({ pattern, expected }: { pattern: RegExp; expected: string }) =>
  v.pipe(v.string(), v.regex(pattern, `must be ${expected}`));

export const Seconds = wholeNumber(1, Math.floor(LIMITS.timeoutMs / 1000));
export const MaybeText = v.optional(v.string());
export const Strings = v.array(v.string());
export const JsonObject = v.record(v.string(), v.unknown());
export const Success = v.object({ success: v.boolean() });
/** How Tangle sends the replies about files and the Hub. */
export const wrapped = <Data extends v.GenericSchema>(data: Data) => v.object({ ...Success.entries, data });
/** Null when unknown. */
export const CostUsd = v.nullable(v.number());

export const ErrorObject: v.GenericSchema<WireError> = v.object({
  code: v.string(),
  message: v.string(),
  cause: MaybeText,
  nextStep: MaybeText,
  fix: MaybeText,
  status: v.optional(v.number()),
  requestId: MaybeText,
  details: v.optional(JsonObject),
});
export const Failure = v.object({ error: ErrorObject });

/** Token counts. The input, output and two cache counts do not overlap, and `totalTokens` is their sum. */
export const Usage = v.object({
  inputTokens: v.number(),
  outputTokens: v.number(),
  cacheReadInputTokens: v.number(),
  cacheCreationInputTokens: v.number(),
  /** Part of `outputTokens`. */
  reasoningTokens: v.number(),
  totalTokens: v.number(),
});
export type Usage = v.InferOutput<typeof Usage>;

export const DiffSize = v.object({ files: v.number(), additions: v.number(), deletions: v.number() });

export const PROGRESS_EVENTS = {
  progress: v.object({ message: v.string() }),
  /** Output of set-up or of an image build. */
  output: v.object({ text: v.string() }),
};

/** A whole number in a query. */
export const QueryCount = v.pipe(v.string(), v.digits(), v.transform(Number), v.safeInteger());

/** A switch in a query, which is off unless it is given. */
export const QuerySwitch = v.optional(
  v.pipe(
    v.picklist(["true", "1", "false", "0"], "must be true or false"),
    v.transform((value) => value === "true" || value === "1"),
  ),
  "false",
);

/** One of Tangle's query parameters, with the values that ask for what we do anyway. */
export function queryOnly(name: string, ...values: string[]): v.OptionalSchema<v.GenericSchema<string>, undefined> {
  const accepted = values.map((value) => `${name}=${value}`).join(" or ");
  return v.optional(v.picklist(values, `only ${accepted} is supported`));
}
