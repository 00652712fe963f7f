import { TangleError } from "../base/errors.ts";
import type { BuiltInHarness, HarnessId } from "../base/names.ts";
import type { Config } from "../formats/config.ts";
import { cline, configuredAgent, copilot, gemini, qwen } from "./acp/agents.ts";
import { amp } from "./amp/index.ts";
import { claudeCode } from "./claude-code/index.ts";
import { codex } from "./codex/index.ts";
import type { Harness } from "./harness.ts";
import { hermes } from "./hermes/index.ts";
import { kimiCode } from "./kimi-code/index.ts";
import { opencode } from "./opencode/index.ts";
import { pi } from "./pi/index.ts";
import { prime } from "./prime/index.ts";

/** In order of preference, for when nobody names one. */
export const HARNESSES: Record<BuiltInHarness, Harness> = {
  "claude-code": claudeCode,
  codex,
  opencode,
  pi,
  "kimi-code": kimiCode,
  amp,
  hermes,
  prime,
  gemini,
  copilot,
  qwen,
  cline,
};

export const allHarnesses = ({ agents }: Config): Harness[] => [
  ...Object.values(HARNESSES),
  ...Object.entries(agents).map(([id, agent]) => configuredAgent(id as HarnessId, agent)),
];

export function harnessNamed(id: HarnessId, config: Config): Harness {
  const harness = allHarnesses(config).find((one) => one.id === id);
  if (harness) return harness;
  throw new TangleError("HARNESS_UNAVAILABLE", `There is no agent named ${id}`, {
    nextStep: 'Describe it under "agents" in config.json in the Tangle home.',
  });
}
