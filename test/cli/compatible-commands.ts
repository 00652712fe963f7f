// The commands that scripts written for Tangle's CLI rely on.

interface FlagFacts {
  /** Values that it takes. None: it is a switch. */
  takes?: string[];
  short?: string;
  default?: string;
  /** `repeated`: `--x a --x b`. `listed`: `--x a b`. */
  many?: "repeated" | "listed";
  required?: true;
}

export interface CommandFacts {
  /** How many arguments it needs, and how many it takes. */
  args: [number, number];
  flags?: Record<string, FlagFacts>;
}

const SWITCH = {};
const one = (...takes: string[]): FlagFacts => ({ takes });
const repeated = (...takes: string[]): FlagFacts => ({ takes, many: "repeated" });
const listed = (...takes: string[]): FlagFacts => ({ takes, many: "listed" });
const byDefault = (value: string, ...others: string[]): FlagFacts => ({ takes: [value, ...others], default: value });
const [TEXT, COUNT, SIZE, USD, MODEL] = [one("x"), one("2"), one("2048"), one("1.5"), one("openai/gpt-5")];
const FIVE_MINUTES = byDefault("300000");
const AGENTS = one("claude-code", "codex", "kimi-code", "opencode", "pi", "amp", "hermes");
const REFS = listed("a.md", "github:owner/repo/path@main");
const SEAT = "codex/gpt-5@high";

export const COMMANDS: Record<string, CommandFacts> = {
  "agent prompt": {
    args: [1, 2],
    flags: {
      ...{ box: TEXT, session: TEXT, model: MODEL, timeout: { ...FIVE_MINUTES, short: "t" } },
      ...{ stream: SWITCH, interactive: SWITCH, harness: AGENTS, profile: TEXT, skills: REFS, tools: REFS },
      ...{ "system-prompt": TEXT, "allow-writes": SWITCH, "no-hub-key": SWITCH },
      connection: repeated("github:a,b", "linear:*", "*:*"),
    },
  },
  "agent profile create": {
    args: [0, 1],
    flags: {
      name: TEXT,
      description: TEXT,
      model: MODEL,
      "system-prompt": TEXT,
      skills: REFS,
      tools: REFS,
      harness: AGENTS,
    },
  },
  "agent profile show": { args: [1, 1] },
  "agent profile validate": { args: [1, 1] },
  "agent connect": {
    args: [1, 1],
    flags: { sandbox: { ...byDefault("<SANDBOX_ID>"), short: "i" }, session: { ...byDefault("default"), short: "s" } },
  },
  "backend status": { args: [1, 1] },
  "backend configure": { args: [1, 1], flags: { model: MODEL } },
  "backend mcp-status": { args: [1, 1] },
  "backend restart": { args: [1, 1] },
  "batch run": {
    args: [0, 0],
    flags: {
      ...{ tasks: TEXT, request: TEXT, task: repeated("a=one", "b=two"), stream: SWITCH },
      ...{ timeout: { ...FIVE_MINUTES, short: "t" }, persistent: SWITCH, "reuse-key": TEXT, "replay-only": SWITCH },
      ...{ "idempotency-key": TEXT, backend: repeated("a=codex", "b=opencode"), model: MODEL },
    },
  },
  "fleet create": {
    args: [0, 0],
    flags: {
      ...{ "fleet-id": TEXT, count: byDefault("1"), environment: TEXT, runtime: one("docker", "firecracker") },
      ...{ cpu: COUNT, memory: SIZE, disk: COUNT },
      ...{
        "accelerator-kind": one("nvidia-l4", "nvidia-h100"),
        "accelerator-count": COUNT,
        "accelerator-memory": COUNT,
      },
      ...{ "gpu-provider": TEXT, "gpu-worker-image": TEXT, "gpu-env": listed("A=1", "B=2"), "gpu-max-spend-usd": USD },
      ...{
        "gpu-max-lifetime": SIZE,
        "gpu-idle-timeout": SIZE,
        backend: one("codex"),
        workspace: byDefault("isolated"),
      },
      ...{ "max-spend-usd": USD, "max-lifetime": SIZE, spec: TEXT, coordinator: SWITCH },
    },
  },
  "fleet list": { args: [0, 1], flags: { status: one("running", "stopped") } },
  "fleet get": { args: [1, 1] },
  "fleet delete": { args: [1, 1], flags: { "continue-on-error": SWITCH } },
  "fleet reap": { args: [0, 0], flags: { "dry-run": SWITCH } },
  "fleet reconcile": { args: [0, 0], flags: { "dry-run": SWITCH } },
  "fleet workspace snapshot": { args: [1, 1] },
  "fleet workspace restore": { args: [2, 2] },
  "fleet workspace reconcile": { args: [1, 1] },
  "fleet exec": {
    args: [2, 2],
    flags: { machine: listed("a", "b"), cwd: TEXT, timeout: SIZE, "max-concurrent": COUNT },
  },
  "fleet run": {
    args: [0, 1],
    flags: {
      ...{ agents: { ...one("2", "agents.json"), required: true }, placement: byDefault("auto", "dedicated", "3") },
      ...{ model: one("gpt-4.1-mini"), memory: SIZE, environment: TEXT, "max-spend-usd": USD, timeout: SIZE },
      ...{ "fleet-id": TEXT, "parent-fleet": TEXT, "parent-agent": TEXT, keep: SWITCH },
    },
  },
  "fleet cancel": { args: [1, 1] },
  "fleet capabilities": { args: [0, 0] },
  "fleet usage": { args: [1, 1] },
  "fleet cost": { args: [1, 1] },
  "fleet token": {
    args: [1, 1],
    flags: { action: listed("list", "create", "delete", "exec", "prompt", "read", "write"), "ttl-minutes": COUNT },
  },
  "mcp serve": {
    args: [1, 1],
    flags: { session: { ...byDefault("mcp-local"), short: "s" }, name: byDefault("tangle-sandbox") },
  },
  supervise: {
    args: [1, 1],
    flags: {
      ...{ harness: byDefault("claude-code", "opencode", "codex", "kimi-code", "prime"), model: MODEL },
      ...{ "max-tokens": byDefault("200000"), "max-iterations": byDefault("50"), "max-workers": COUNT },
    },
  },
  "graph new": { args: [1, 1], flags: { seat: one(SEAT), name: TEXT } },
  "graph analyze": {
    args: [1, 1],
    flags: { profile: { ...TEXT, required: true }, "dry-run": SWITCH, timeout: FIVE_MINUTES },
  },
  "graph repair": { args: [1, 1], flags: { "seat-command": TEXT } },
  "graph improve": {
    args: [1, 2],
    flags: {
      ...{ arm: repeated("a", "b"), split: byDefault("train", "test"), unseal: TEXT, probe: COUNT },
      ...{ reps: byDefault("1"), seat: repeated(SEAT, "claude-code/opus@low"), "docker-host": one("me@build.test") },
    },
  },
  "graph show": { args: [1, 1], flags: { open: SWITCH } },
  "graph inspect": { args: [1, 1] },
  "graph run": {
    args: [1, 1],
    flags: {
      ...{ cloud: SWITCH, resume: one("run_4f9a01c2d3e5"), seat: one(SEAT), "seat-account": TEXT },
      ...{ "seat-command": TEXT, "seat-credential": TEXT, param: repeated("a=1", "gate.ship=yes"), "dry-run": SWITCH },
    },
  },
  "skill path": { args: [0, 0] },
};
