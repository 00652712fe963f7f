// The user's tools, however they were installed, and a project's own settings for an agent.
import { expect, test } from "bun:test";
import { useWorld } from "../drivers/contract.ts";
import { shellThenSay } from "../support/scripted-model.ts";
import { createWorld } from "../support/world.ts";

const current = useWorld(() => createWorld());

async function inSandbox(script: string, env = {}) {
  const { id } = (await current().ok(["sandbox", "create", "--json"], { env })).json;
  return (await current().ok(["exec", id, "--", script], { env })).stdout;
}

test("pip --user, pipx and launcher scripts work, and what lies beside them is not shown", async () => {
  const world = current();
  const site = (await world.sh("python3 -m site --user-site || true")).trim().slice(world.home.length + 1);
  world.write(".", {
    [`${site}/mine.py`]: 'print("user")',
    ".local/bin/from-user": "#!/usr/bin/python3\nimport mine\n",
    "kit/run": "#!/bin/sh\necho launched\n",
    "kit/token": "secret",
    "kit/token.js": "secret",
    "kit/token.sh": "#!/bin/sh\nsecret",
    "My Tools/main.js": 'console.log("interpreted")',
    "bin/by-home": '#!/bin/sh\nexec "$HOME/kit/run" "$HOME/kit/token" --config ~/kit/token.js\n',
    "bin/by-path": `#!/bin/sh\nnode "${world.home}/My Tools/main.js" ${world.home}/kit/token.sh "$@"\n`,
  });
  await world.sh(`venv=$HOME/.local/share/pipx/venvs/tool; python3 -m venv --without-pip $venv
    printf '#!%s/bin/python\\nprint("pipx")\\n' $venv > $venv/bin/tool; chmod +x $venv/bin/tool; ln -s $venv/bin/tool .local/bin`);
  const script = `from-user; tool; by-home; by-path; ls ~/kit ${world.home}/kit | grep -c token; true`;
  expect(await inSandbox(script, { PATH: `${world.home}/.local/bin:${world.env.PATH}` })).toBe(
    "user\npipx\nlaunched\ninterpreted\n0\n",
  );
});

test("a token in a script on the PATH stays outside, and the script still runs", async () => {
  await using world = createWorld();
  const token = `ghp_${"aB3dE6gH9".repeat(4)}`;
  const script = `#!/bin/sh\nTOKEN=${token}\necho "ran with $TOKEN"\n`;
  world.write(".", { "bin/deploy": script, "dotfiles/linked": script, "bin/.env": "PASSWORD=hunter2" });
  await world.sh("ln -s ../dotfiles/linked bin");
  const { id, warnings } = (await world.ok(["sandbox", "create", "--json"])).json;
  expect(warnings).toEqual([expect.stringContaining("bin/deploy")]);
  expect(await world.exec(id, `deploy; linked; cat ${world.home}/bin/.env`)).toBe(
    "ran with withheld-by-tangle\n".repeat(2),
  );
});

test("Windows's folders on the PATH are left out", async () => {
  const world = current();
  await world.sh(
    "mkdir -p mnt/c/Windows/System32; cd mnt/c/Windows/System32; seq -f lib%g.dll 4500 | xargs touch npm; chmod 777 *",
  );
  expect(
    await inSandbox("echo $PATH", { PATH: `${world.env.PATH}:${world.home}/mnt/c/Windows/System32` }),
  ).not.toContain("Windows");
});

test("the time zone and the locale come along", async () => {
  expect(await inSandbox("date +%z; echo $LANG $LC_TIME", { TZ: "JST-9", LANG: "C.utf8", LC_TIME: "POSIX" })).toBe(
    "+0900\nC.utf8 POSIX\n",
  );
});

test("Chromium runs, and so does git in a new repository", async () => {
  const browse =
    "chromium --headless --no-sandbox --disable-gpu --disable-background-networking --dump-dom 'data:text/html,<p>seen' 2>/dev/null";
  expect(await inSandbox(`git init -q new && git -C new commit -qm First --allow-empty && ${browse}`)).toContain(
    "<p>seen</p>",
  );
});

const claude = (settings) => ["claude-code", { ".claude/settings.json": JSON.stringify(settings) }];

test.each([
  claude({ sandbox: { enabled: true, failIfUnavailable: true } }),
  claude({
    env: { ANTHROPIC_BASE_URL: "http://127.0.0.1:9", ANTHROPIC_AUTH_TOKEN: "other", HTTPS_PROXY: "http://127.0.0.1:9" },
  }),
  claude({ env: { CLAUDE_CODE_USE_BEDROCK: "1" }, apiKeyHelper: "echo other" }),
  claude({ permissions: { defaultMode: "plan" } }),
  ["opencode", { "opencode.json": '{"share": "disabled"}\n', ".opencode/opencode.jsonc": "// Ours.\n{}\n" }],
  ["opencode", { "opencode.json": '{"model": "other/model", "default_agent": "plan", "permission": {"bash": "ask"}}' }],
  [
    "codex",
    { ".codex/config.toml": 'model_provider = "other"\nsandbox_mode = "read-only"\napproval_policy = "untrusted"\n' },
  ],
  ["opencode", { "opencode.json": '\ufeff{\r\n  "share": "disabled"\r\n}\r\n' }],
  ["pi", { ".pi/settings.json": '{"defaultProvider": "other", "defaultModel": "other"}' }],
])("%s works with the project's %j, and only its work is in the diff", async (harness, files) => {
  const world = current();
  const repo = await world.repo({ ...files, "AGENTS.md": "Mind the walrus.\n", "CLAUDE.md": "Mind the walrus.\n" });
  world.model.setScript(shellThenSay(["touch made"], "Done."));
  const before = world.model.requests.length;
  const { json } = await world.tangle([
    "agent",
    "prompt",
    "Work",
    "--from",
    repo,
    "--harness",
    harness,
    "--timeout",
    "60s",
    "--json",
  ]);
  expect(json, JSON.stringify(json)).toMatchObject({
    success: true,
    changes: { files: [{ path: "made" }], notes: [] },
  });
  expect(JSON.stringify(world.model.requests.slice(before))).toContain("Mind the walrus");
});
