// What the main agent, subagents and seats have in common.
import * as v from "valibot";
import { PROFILE_HARNESSES, REASONING_EFFORTS } from "./choices.ts";
import { checkedBy, isObject, mapOf, oneOf, Switch } from "./shapes.ts";

export const Harness = oneOf(PROFILE_HARNESSES, {
  claude: "claude-code",
  claudish: "claude-code",
  kimi: "kimi-code",
  droid: "factory-droids",
  "gemini-cli": "gemini",
  "codex-cli": "codex",
});
export const Effort = oneOf(REASONING_EFFORTS, { max: "ultracode", ultra: "ultracode", off: "none" });

const Decision = oneOf(["allow", "deny", "ask"]);
export type Decision = v.InferOutput<typeof Decision>;
const Decisions = mapOf(Decision);

export const Permissions = v.optional(
  mapOf(checkedBy(v.union([Decision, Decisions]), (input) => (isObject(input) ? Decisions : Decision))),
);
export const ToolSwitches = v.optional(mapOf(Switch));
