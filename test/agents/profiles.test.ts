// One rich profile on each real agent. What counts is what the model is sent, and what really runs.
import { expect, test } from "bun:test";
import { HARNESSES } from "../../src/harnesses/registry.ts";
import { useWorld } from "../drivers/contract.ts";
import { STDIO_SERVER, startRemoteServer } from "../support/mcp-servers.ts";
import type { Turn } from "../support/scripted-model.ts";
import { createWorld } from "../support/world.ts";

const current = useWorld(() => createWorld({ env: { TANGLE_SECRET_STORE: "file" } }));

const SECRET = "hush-7c1e-quiet";
/** What one agent or another would expand, if it were handed over carelessly. */
const TRAPS = `{env:HOME} {file:/etc/passwd} \${HOME} \${cwd} $HOME "q" 'q' \\n`;
const EVENTS = ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"];

const inline = (name, content) => ({ kind: "inline", name, content });
const plain = (value) => ({ kind: "public", value });
const secret = (format) => ({ kind: "secret-ref", key: "wiki", format });

function richProfile(harness, model, remote) {
  const headers = { Authorization: secret("bearer"), "X-Note": plain(TRAPS) };
  const logs = (event) => [event, [{ command: `echo ${event} \${#TOKEN} >> ~/hooks.log`, env: { TOKEN: secret() } }]];
  const hooks = Object.fromEntries(EVENTS.map(logs));
  hooks.PreToolUse.push({ matcher: "bash", blocking: true, command: "! grep -q vetoed" });
  const hasRoleRules = HARNESSES[harness].profile.features.includes("subagents.*.tools");
  return {
    harness,
    prompt: {
      systemPrompt: `You are a heron. ${TRAPS}`,
      appendSystemPrompt: `Appended. ${TRAPS}`,
      instructions: ["Wade slowly."],
    },
    model: { default: model, reasoningEffort: "high", maxTotalOutputTokens: 20_123, maxVisibleOutputTokens: 5 },
    tools: { webfetch: false },
    permissions: {
      bash: { "touch *": "ask", "touch *.ok": "allow" },
      edit: { "*.lock": "deny" },
      mcp__banned__ping: "deny",
    },
    mcp: {
      local: { command: "ping-server", args: [plain(TRAPS)], env: { TOKEN: secret() }, cwd: "notes" },
      web: { url: `${remote}/mcp`, headers },
      old: { url: `${remote}/sse`, transport: "sse", headers },
      banned: { url: `${remote}/mcp` },
      off: { enabled: false },
    },
    subagents: {
      scout: {
        description: "Scouts ahead",
        prompt: `You are a scout. ${TRAPS}`,
        model: `${model}-mini`,
        maxSteps: 3,
        ...(hasRoleRules && { tools: { bash: false } }),
      },
    },
    hooks,
    resources: {
      instructions: inline("more", "Fish at dawn."),
      skills: [
        inline("fishing-lore", "Spear, then swallow."),
        inline("fishing-lore/scripts/cast.sh", "#!/bin/sh\necho cast"),
      ],
      tools: [inline("ping-server", STDIO_SERVER), inline("preen", "echo preened")],
      agents: [inline("lookout-bird.md", "Keep watch.")],
      files: [{ path: "notes/run.sh", resource: inline("run", "echo noted"), executable: true }],
    },
  };
}

const SHELL_STEPS = [
  `preen; notes/run.sh; $(find ~/.tangle -name cast.sh); env | grep hush`,
  "true && touch ~/denied",
  "touch ~/allowed.ok",
  "echo > ~/vetoed",
  "git add -A; git -c user.name=A -c user.email=a@example.com commit -qm All; echo committed",
].map((shell) => ({ shell }));

const delegate = (tool, more = {}) => ({
  tool,
  input: { description: "Scout", prompt: "Go scouting", subagent_type: "scout", ...more },
});
const call = (server) => ({ tool: `mcp__${server}__ping`, input: {} });
const script = (code) => ({ tool: "exec", input: `text(await tools.${code})` });

const AGENTS = {
  "claude-code": {
    mcp: call,
    write: { tool: "Write", input: { file_path: "/workspace/a.lock", content: "x" } },
    delegate: [delegate("Agent", { run_in_background: false })],
    sent: { output_config: { effort: "high" }, max_tokens: 20_123 },
  },
  codex: {
    model: "gpt-6.2-sol",
    mcp: (server) => script(`mcp__${server}__ping({})`),
    write: script(`apply_patch("*** Begin Patch\\n*** Add File: a.lock\\n+x\\n*** End Patch")`),
    delegate: [
      {
        tool: "collaboration.spawn_agent",
        input: { task_name: "scout", message: "Go scouting", agent_type: "scout", fork_turns: "none" },
      },
      { tool: "collaboration.wait_agent", input: {} },
    ],
    sent: { reasoning: { effort: "high" } },
  },
  opencode: {
    mcp: (server) => ({ tool: `${server}_ping`, input: {} }),
    write: { tool: "write", input: { filePath: "/workspace/a.lock", content: "x" } },
    delegate: [delegate("task")],
    sent: { output_config: { effort: "high" }, max_tokens: 20_123 },
  },
  pi: {
    mcp: call,
    write: { tool: "write", input: { path: "a.lock", content: "x" } },
    delegate: [],
    sent: { thinking: { type: "adaptive" }, max_tokens: 20_123 },
  },
  "kimi-code": {
    mcp: call,
    write: { tool: "Write", input: { path: "a.lock", content: "x" } },
    delegate: [delegate("Agent")],
    sent: { output_config: { effort: "high" }, max_tokens: 20_123 },
  },
};

test.each(Object.keys(AGENTS))("a profile takes effect on %s", async (harness) => {
  const world = current();
  const { model = "claude-sonnet-4-6", ...agent } = AGENTS[harness];
  const has = (feature) => HARNESSES[harness].profile.features.includes(feature);
  using remote = startRemoteServer();
  world.write(".", { "profile.json": JSON.stringify(richProfile(harness, model, remote.url)) });
  await world.ok(["secret", "create", "wiki", "--force"], { stdin: SECRET });
  const box = await world.create("--from", await world.repo());
  const servers = ["local", "web", "banned", ...(has("mcp.*.transport: sse") ? ["old"] : [])];
  const steps = [...SHELL_STEPS, agent.write, ...servers.map(agent.mcp), ...agent.delegate];
  let main: Turn;
  let scout: Turn;
  world.model.setScript((turn) => {
    if (turn.system.includes("You are a scout.")) {
      scout = turn;
      const isStopped = turn.toolResults.length === 4 || /maximum steps/i.test(world.model.requests.at(-1).raw);
      return isStopped ? { text: "Scouted." } : agent.write;
    }
    if (turn.toolResults.length >= (main?.toolResults.length ?? 0)) main = turn;
    return (turn.prompt.includes("Work") && steps[turn.toolResults.length]) || { text: `It is ${SECRET}.` };
  });
  const before = world.model.requests.length;
  const { json } = await world.tangle([
    "agent",
    "prompt",
    box,
    "Work",
    "--json",
    "--profile",
    "profile.json",
    "--secret",
    "wiki",
  ]);
  expect(json).toMatchObject({ success: true, harness, model, response: "It is [secret]." });
  expect(json.warnings.join("\n")).toMatch(/runs without.*maxVisibleOutputTokens[\s\S]*ask, which counts as deny/);

  const first = world.model.requests[before];
  expect(first.body).toMatchObject({ model, ...agent.sent });
  for (const text of [`You are a heron. ${TRAPS}`, `Appended. ${TRAPS}`, "Wade slowly.", "Fish at dawn.", "preen"]) {
    expect(main.system).toContain(text);
  }
  expect(first.raw).toContain("fishing-lore");
  expect(first.raw.includes("lookout-bird")).toBe(has("resources.agents"));
  expect(main.tools.join(" ")).not.toMatch(/fetch|web_search/i);

  const results = main.toolResults.join("\n");
  expect(results).toMatch(/preened\s+noted\s+cast/);
  expect(results).toMatch(
    /Denied by the profile: bash[\s\S]*Blocked by a hook[\s\S]*Denied by the profile: edit[\s\S]*Denied by the profile: mcp__banned/,
  );
  const local = `pong /workspace/notes ${TRAPS} ${[...SECRET].reverse().join("")}`;
  expect(results).toContain(harness === "codex" ? JSON.stringify(local) : local);
  expect(results).toContain("pong by http");
  expect(results.includes("pong by sse")).toBe(servers.includes("old"));
  expect(remote.calls).toMatchObject(
    servers.slice(2).map(() => ({ authorization: `Bearer ${SECRET}`, "x-note": TRAPS })),
  );
  if (has("subagents")) {
    expect(scout.system).toContain(`You are a scout. ${TRAPS}`);
    expect(scout.model).toBe(has("subagents.*.model") ? `${model}-mini` : model);
    expect(scout.toolResults[0]).toContain("Denied by the profile: edit");
    expect(scout.toolResults.length < 4).toBe(has("subagents.*.maxSteps"));
    expect(scout.hasShell).toBe(!has("subagents.*.tools"));
  }

  const fired = (await world.exec(box, "sort -u ~/hooks.log")).trim().split("\n");
  expect(fired).toEqual(EVENTS.map((event) => `${event} ${SECRET.length}`).sort());
  expect(await world.exec(box, "ls ~; find ~/.tangle -name cast.sh -o -name mcp.json")).toBe("allowed.ok\nhooks.log\n");
  expect((await world.ok(["sandbox", "diff", box])).stdout).toBe("");
  expect(JSON.stringify(json)).not.toContain(SECRET);
  expect(await world.sh(`grep -rl ${SECRET} .tangle/state.db* .tangle/sandboxes/${box}/executions | cat`)).toBe("");
});
