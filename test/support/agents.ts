/** The agents that the toolchain pins. The others cannot run a turn offline, and are tested on stand-ins. */
export const REAL_AGENTS = ["claude-code", "codex", "opencode", "pi", "kimi-code"] as const;
