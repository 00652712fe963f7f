const secret = { kind: "secret-ref", key: "notes" };
const inline = { kind: "inline", name: "tidy", content: "# Tidy" };
const role = { description: "", prompt: "Look.", model: "m", tools: { bash: false }, permissions: { edit: "ask" } };

export const EVERY_FIELD = {
  name: "critic",
  description: "",
  version: "1",
  tags: ["review"],
  prompt: { systemPrompt: "a", appendSystemPrompt: "b", instructions: ["c"] },
  model: {
    default: "gpt-5",
    small: "gpt-5-mini",
    provider: "openai",
    reasoningEffort: "high",
    maxVisibleOutputTokens: 8,
    maxReasoningTokens: 8,
    maxTotalOutputTokens: 8,
    metadata: {},
  },
  harness: "codex",
  seats: [{ harness: "codex", provider: "openai", model: "gpt-5", selector: { kind: "seat", id: "work" } }],
  permissions: { edit: "allow", bash: { "rm *": "deny" } },
  tools: { webfetch: false },
  mcp: {
    local: { command: "/usr/bin/node", args: [{ kind: "public", value: "x" }], env: { TOKEN: secret }, cwd: "." },
    remote: { url: "https://example.com/mcp", transport: "sse", headers: { Cookie: { ...secret, format: "raw" } } },
    off: { enabled: false },
  },
  connections: [{ connectionId: "c", capabilities: ["read"], alias: "a" }],
  proxySecrets: [
    { envName: "K", hosts: ["api.example.com"], secretRef: { ...secret }, presentation: { type: "bearer" } },
  ],
  subagents: { scout: { ...role, maxSteps: 1.5 } },
  modes: { plan: role },
  resources: {
    files: [{ path: "bin/x", resource: inline, executable: true }],
    skills: [{ kind: "github", repository: "acme/skills", path: "lint", ref: "v2", name: "lint" }],
    tools: [inline],
    agents: [inline],
    commands: [inline],
    instructions: "Stay in src.",
    knowledge: [{ sourceId: "s", generation: `kg_${"a".repeat(64)}` }],
    failOnError: true,
  },
  hooks: { PreToolUse: [{ command: "true", timeoutMs: 5, blocking: true, matcher: "Bash", env: {} }] },
  confidential: { tee: "tdx", attestationNonce: "n", sealed: true, attestationRefresh: false },
  metadata: { any: [null] },
  extensions: { vendor: { any: 1 } },
};
