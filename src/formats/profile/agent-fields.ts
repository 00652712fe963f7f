// What the main agent, subagents and the entries of `seats` have in common.
import * as v from "valibot";
import { checkedBy, isObject, mapOf, oneOf, Switch } from "./shapes.ts";

/** Every harness that a profile may name, which is more than we can run. The last three are not Tangle's. */
const PROFILE_HARNESSES = [
  "claude-code",
  "nanoclaw",
  "codex",
  "opencode",
  "kimi-code",
  "pi",
  "prime",
  "gemini",
  "hermes",
  "openclaw",
  "amp",
  "factory-droids",
  "forge",
  "cursor",
  "acp",
  "cli-base",
  "grok",
  "copilot",
  "qwen",
  "cline",
] as const;
export type ProfileHarness = (typeof PROFILE_HARNESSES)[number];

export const REASONING_EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "ultracode"] as const;
export type ReasoningEffort = (typeof REASONING_EFFORTS)[number];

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
