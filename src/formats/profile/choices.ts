// Plain constants, apart from the schema so that help loads no validator.

/** Every harness that a profile may name, which is more than we can run. */
export const PROFILE_HARNESSES = [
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
] as const;
export type ProfileHarness = (typeof PROFILE_HARNESSES)[number];

export const REASONING_EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "ultracode"] as const;
export type ReasoningEffort = (typeof REASONING_EFFORTS)[number];
