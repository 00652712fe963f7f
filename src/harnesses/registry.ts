import type { HarnessId } from "../base/names.ts";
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
export const HARNESSES: Record<HarnessId, Harness> = {
  "claude-code": claudeCode,
  codex,
  opencode,
  pi,
  "kimi-code": kimiCode,
  amp,
  hermes,
  prime,
};
