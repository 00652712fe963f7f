// A seat as people write it: `harness/model@effort`.
import { TangleError } from "../../base/errors.ts";
import { asHarnessId, HARNESS_IDS, type HarnessId } from "../../base/names.ts";
import { closest, didYouMean } from "../../base/suggest.ts";
import { REASONING_EFFORTS, type ReasoningEffort } from "../profile/agent-fields.ts";

export interface SeatSpec {
  harness: HarnessId;
  model?: string;
  effort?: ReasoningEffort;
}

const ALIASES: Record<string, HarnessId> = { claude: "claude-code", kimi: "kimi-code" };

/** Throws USAGE, whose `cause` and `nextStep` also suit a problem in a file. */
export function parseSeat(text: string): SeatSpec {
  function refuse(cause: string, nextStep = "Write harness/model@effort, such as codex/gpt-5.5@high."): never {
    throw new TangleError("USAGE", `${JSON.stringify(text)} is not a seat`, { cause, nextStep });
  }
  function choose<Option extends string>(what: string, typed: string, options: readonly Option[]): Option {
    const found = options.find((option) => option === typed);
    const advice = didYouMean(closest(typed, options)) ?? `Use one of ${options.join(", ")}.`;
    return found ?? refuse(`there is no ${what} called ${JSON.stringify(typed)}`, advice);
  }

  // A model may hold an @ of its own, as in claude-sonnet-4@20250514; an effort is letters alone.
  const [, name, model, effort] = /^([^/@\s]+)(?:\/(\S*?))?(?:@([a-z]*))?$/i.exec(text.trim()) ?? [];
  if (name === undefined) refuse("it is not of the form harness/model@effort");
  if (model === "") refuse("the model after / is missing");
  return {
    harness:
      (Object.hasOwn(ALIASES, name) && ALIASES[name]) || asHarnessId(name) || choose("harness", name, HARNESS_IDS),
    ...(model !== undefined && { model }),
    ...(effort !== undefined && { effort: choose("effort", effort, REASONING_EFFORTS) }),
  };
}

export const describeSeat = ({ harness, model, effort }: SeatSpec): string =>
  `${harness}${model ? `/${model}` : ""}${effort ? `@${effort}` : ""}`;
