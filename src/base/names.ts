// Plain constants, apart from the schemas so that help and hot paths load no validator.

export const HARNESS_IDS = [
  "claude-code",
  "codex",
  "opencode",
  "pi",
  "kimi-code",
  "amp",
  "hermes",
  "prime",
  "gemini",
  "copilot",
  "qwen",
  "cline",
] as const;
export type BuiltInHarness = (typeof HARNESS_IDS)[number];
export type HarnessId = BuiltInHarness | `acp-${string}`;

/** The name of an agent in the user's config. */
export const CONFIGURED_AGENT = /^acp-[a-z0-9][\w-]{0,39}$/;

export const asHarnessId = (name: unknown): HarnessId | undefined =>
  HARNESS_IDS.find((id) => id === name) ??
  (typeof name === "string" && CONFIGURED_AGENT.test(name) ? (name as HarnessId) : undefined);

/** The agents that npm installs, at the versions that we test against. The default image holds them all. */
export const AGENT_PACKAGES = {
  "claude-code": "@anthropic-ai/claude-code@2.1.358",
  codex: "@openai/codex@0.177.3",
  opencode: "opencode-ai@1.19.5",
  pi: "@earendil-works/pi-coding-agent@1.10.0",
  "kimi-code": "@moonshot-ai/kimi-code@2.1.0",
};

/** What follows `npm install -g`. From npm 12 a package's install script, which places an agent's program, has to be allowed. */
export const npmArguments = (packages: string[]): string =>
  `--allow-scripts=${packages.map((one) => one.replace(/@[^@/]+$/, "")).join(",")} ${packages.join(" ")}`;

export const RUNTIME_IDS = ["local", "host", "docker", "kubernetes", "firecracker"] as const;
export type RuntimeId = (typeof RUNTIME_IDS)[number];

export const RUN_NAME = {
  pattern: /^[A-Za-z0-9][\w.-]{0,99}$/,
  expected: "up to 100 letters, digits or ._-, starting with a letter or digit",
} as const;

export const SANDBOX_NAME = {
  pattern: /^[A-Za-z0-9][\w.-]{0,63}$/,
  expected: "1 to 64 letters, digits or ._- and start with a letter or digit",
};

export const SESSION_ID = { pattern: /^[\w.-]{1,128}$/, expected: "1 to 128 letters, digits or ._-" };

export const ALLOWED_HOST = {
  pattern: /^(\[[\da-f:.]+\]|[\w*.-]+)(:\d{1,5})?$/i,
  expected: "a host or host:port, with no scheme or path",
};

export const NETWORK_MODES = ["public", "none"] as const;

/** Anthropic Messages, OpenAI Chat Completions, OpenAI Responses and Gemini. */
export const MODEL_APIS = ["messages", "chat", "responses", "gemini"] as const;
export type ModelApi = (typeof MODEL_APIS)[number];

export const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"] as const;

export const LIMITS = {
  retries: 20,
  attempts: 16,
  images: 10,
  imageBytes: 5 * 1024 * 1024,
  promptBytes: 1024 * 1024,
  /** A profile with all its files. */
  profileBytes: 8 * 1024 * 1024,
  secretBytes: 64 * 1024,
  inputFileBytes: 64 * 1024 * 1024,
  /** A source sent to a server: its files and its history. */
  uploadBytes: 2 * 1024 * 1024 * 1024,
  uploadFiles: 1_000_000,
  /** Counted in billionths, which must stay exact. */
  budgetUsd: 1_000_000,
  /** The longest delay that a timer can hold. */
  timeoutMs: 2 ** 31 - 1,
} as const;

export const DEFAULTS = {
  promptTimeoutMs: 300_000,
  execTimeoutMs: 60_000,
  verifyTimeoutMs: 600_000,
  mcpTimeoutMs: 30_000,
  lifetimeSeconds: 3600,
  idleTimeoutSeconds: 900,
  maxProcesses: 4096,
} as const;
