// Which profile a turn gets, what is refused, and what is left behind.
import { expect, test } from "bun:test";
import { join } from "node:path";
import { useWorld } from "../drivers/contract.ts";
import { shellThenSay } from "../support/scripted-model.ts";
import { createWorld } from "../support/world.ts";

const current = useWorld(createWorld);

const inline = (name, content = "text") => ({ kind: "inline", name, content });
const files = (...paths) => ({ resources: { files: paths.map((path) => ({ path, resource: inline("file") })) } });
const saved = (profile) => join(current().write(".", { "profile.json": JSON.stringify(profile) }), "profile.json");

async function prompt(box, profile, ...flags) {
  const { model, tangle } = current();
  const before = model.requests.length;
  const run = await tangle([
    "agent",
    "prompt",
    box,
    "Work",
    "--json",
    ...(profile ? ["--profile", saved(profile)] : []),
    ...flags,
  ]);
  return { ...run.json, exitCode: run.exitCode, text: run.stdout, requests: model.requests.slice(before) };
}

async function post(path, body) {
  const { tangleHome, env } = current();
  const headers = { "x-tangle-caller": btoa(JSON.stringify(env)) };
  const init = { unix: join(tangleHome, "engine.sock"), method: "POST", headers, body: JSON.stringify(body) };
  return (await fetch(`http://engine/v1/${path}`, init)).json();
}

test("a prompt's profile goes over its sandbox's, a session keeps it, and nothing of it lingers", async () => {
  const world = current();
  world.model.setScript(() => ({ text: "Done." }));
  const base = {
    harness: "pi",
    model: { default: "claude-haiku-4-5" },
    prompt: { appendSystemPrompt: "From the box." },
  };
  const box = await world.create("--from", await world.repo(), "--profile", saved(base));
  const own = {
    prompt: { systemPrompt: "You are a heron." },
    resources: { ...files("notes/a.md").resources, skills: [inline("wading")] },
  };
  const first = await prompt(box, own);
  expect(first).toMatchObject({ success: true, harness: "pi", model: "claude-haiku-4-5", warnings: [] });
  const kept = await prompt(box, undefined, "--session", first.sessionId);
  for (const { requests } of [first, kept])
    expect(requests[0].raw).toMatch(/You are a heron\..*From the box\..*wading/s);
  expect(await world.exec(box, "cat notes/a.md")).toBe("text");
  expect((await world.ok(["sandbox", "diff", box])).stdout).toBe("");

  const flagged = await prompt(box, own, "--model", "claude-sonnet-4-6", "--system-prompt", "You are an egret.");
  expect(flagged.requests[0].body.model).toBe("claude-sonnet-4-6");
  expect(flagged.requests[0].raw).not.toContain("heron");

  const replaced = await prompt(box, {}, "--session", first.sessionId);
  expect(replaced.warnings).toEqual([expect.stringContaining("replaces the one")]);
  expect(await world.exec(box, "find notes ~/.tangle -name a.md -o -name SKILL.md")).toBe("");
});

test("a profile's file never replaces the user's, and never goes through a link", async () => {
  const world = current();
  const box = await world.create("--from", await world.repo(), "--backend", "pi");
  await world.exec(box, "ln -s ~ away");
  for (const path of ["README.md", "away/note"]) {
    const run = await prompt(box, files("fine", path));
    expect(run).toMatchObject({ errorCode: "CONFLICT", error: expect.stringContaining(path), requests: [] });
  }
  expect(await world.exec(box, "cat README.md; ls . ~")).toBe("hello\n.:\nREADME.md\naway\n\n/home/agent:\n");
});

test("what cannot be honoured safely is refused, before a sandbox is made and again by the turn", async () => {
  const box = await current().create();
  const parts = [{ type: "text", text: btoa("Work") }];
  const refusals = [
    [{ harness: "cursor" }, "UNSUPPORTED", "cursor"],
    [{ confidential: { sealed: true } }, "UNSUPPORTED", "confidential"],
    [{ harness: "codex", permissions: { read: "deny" } }, "UNSUPPORTED", "permissions.read"],
    [
      { harness: "codex", permissions: { webfetch: { "*.example.com*": "deny" } } },
      "UNSUPPORTED",
      "permissions.webfetch",
    ],
    [{ harness: "codex", subagents: { a: { tools: { bash: false } } } }, "UNSUPPORTED", "subagents.a"],
    [
      { subagents: { a: { permissions: { bash: { "rm *": "deny" } } } } },
      "UNSUPPORTED",
      "subagents.a.permissions.bash",
    ],
    [{ tools: { bassh: false } }, "UNSUPPORTED", "tools.bassh"],
    [
      { resources: { skills: [{ kind: "github", repository: "a/b", path: "pdf" }] } },
      "UNSUPPORTED",
      "github ref (pdf)",
    ],
    [{ harness: "pi", resources: { agents: [inline("a")], failOnError: true } }, "UNSUPPORTED", "resources.agents"],
    [{ resources: { skills: [inline("../up")] } }, "PROFILE_INVALID", "../up"],
    [{ mcp: { "a.b": { command: "x" } } }, "PROFILE_INVALID", "a.b"],
    [{ hooks: { Stop: [{ command: "x", matcher: "(" }] } }, "PROFILE_INVALID", "matcher"],
    ...["/etc/x", "a/../../x", "sub/.GIT/config"].map((path) => [files(path), "PROFILE_INVALID", path]),
  ];
  for (const [profile, code, named] of refusals) {
    const requests = { "backends/select": {}, [`sandboxes/${box}/runtime/agents/run/stream`]: { parts } };
    for (const [path, more] of Object.entries(requests)) {
      expect((await post(path, { backend: { profile }, ...more })).error).toMatchObject({
        code,
        message: expect.stringContaining(named),
      });
    }
  }
  const profile = { mcp: { a: { command: "x", env: { TOKEN: { kind: "secret-ref", key: "wiki" } } } } };
  expect((await post(`sandboxes/${box}/runtime/agents/run/stream`, { backend: { profile }, parts })).error.code).toBe(
    "SECRET_MISSING",
  );
  const seats = [{ harness: "pi", provider: "openai", model: "gpt-5.5", selector: { kind: "all-eligible" } }];
  expect(await post("backends/select", { backend: { profile: { seats } } })).toMatchObject({
    harness: "pi",
    model: "gpt-5.5",
  });
  expect(await post("backends/select", { backend: { type: "pi", profile: { harness: "gemini" } } })).toMatchObject({
    harness: "pi",
  });
});

test.each([
  ["claude-code", "claude-sonnet-4-6", "Bash"],
  ["codex", "gpt-5.5", "exec_command"],
  ["opencode", "gpt-5.5", "bash"],
  ["pi", "gpt-5.5", "bash"],
  ["kimi-code", "gpt-5.5", "Bash"],
])(
  "%s keeps its own system prompt when one is appended, and has no shell when all is denied",
  async (harness, model, tool) => {
    const world = current();
    const box = await world.create();
    const input = { command: "touch ran", cmd: "touch ran" };
    world.model.setScript((turn) =>
      turn.toolResults.length > 0 ? { text: `${turn.hasShell} ${turn.system.length > 1000}` } : { tool, input },
    );
    const profile = {
      harness,
      model: { default: model, reasoningEffort: "high" },
      prompt: { instructions: ["Wade slowly."] },
      permissions: { "*": "deny", read: "allow" },
    };
    const run = await prompt(box, profile);
    expect(run).toMatchObject({ success: false, errorCode: "AGENT_FAILED", response: "false true" });
    expect(run.requests[0].raw).toContain("Wade slowly.");
    expect(run.requests[0].raw).toMatch(/effort":"high"/);
    expect(run.requests[0].raw).not.toContain('"type":"web_search"');
    expect(await world.exec(box, "ls")).toBe("");
  },
);

// A headless prompt is never a command, and only an interface asks for a title or shows modes. So the agent starts itself.
test.each([
  ["claude-code", "claude -p --model haiku /greet", true],
  ["opencode", "opencode run -m tangle/claude-sonnet-4-6 --agent calm --command greet", true],
  ["pi", "pi -p --model tangle/claude-sonnet-4-6 /greet", false],
])("%s finds the profile's commands, small model, modes and native tools", async (harness, command, hasSmall) => {
  const world = current();
  const outer = shellThenSay([`${command} </dev/null`], "Done.");
  world.model.setScript((turn) => {
    if (turn.prompt === "Work") return outer(turn);
    return turn.tools.includes("dive") && turn.toolResults.length === 0
      ? { tool: "dive", input: {} }
      : { text: "Hello." };
  });
  const { requests } = await prompt(await world.create(), {
    harness,
    model: { default: "claude-sonnet-4-6", small: "anthropic/claude-tiny" },
    modes: { calm: { prompt: "Stay calm." } },
    resources: {
      commands: [inline("greet", "Greet the river.")],
      tools: [
        inline("dive.js", 'export default { description: "Dives", args: {}, execute: async () => "dived " + 6 * 7 };'),
      ],
    },
  });
  const sent = requests.map(({ raw }) => raw).join("\n");
  expect(sent).toMatch(/"role":"user".*Greet the river\./);
  expect(requests.some(({ body }) => body.model === "claude-tiny")).toBe(hasSmall);
  for (const text of ["Stay calm.", "dived 42"]) expect(sent.includes(text)).toBe(harness === "opencode");
});
