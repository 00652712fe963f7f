import type { HarnessId } from "../contract/names.ts";
import { claudeCode } from "./claude-code.ts";
import { codex } from "./codex.ts";
import type { Harness } from "./harness.ts";
import { kimiCode } from "./kimi-code.ts";
import { opencode } from "./opencode.ts";
import { pi } from "./pi.ts";

/** In order of preference, for when nobody names one. */
export const HARNESSES: Record<HarnessId, Harness> = {
  "claude-code": claudeCode,
  codex,
  opencode,
  pi,
  "kimi-code": kimiCode,
};
