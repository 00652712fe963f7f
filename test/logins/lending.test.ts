// A login that has to enter the sandbox, with a shell script in the place of pi, so that a test decides what the agent does.
import { expect, test } from "bun:test";
import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { loginAdvice } from "../../src/engine/logins/failures.ts";
import { HARNESSES } from "../../src/harnesses/registry.ts";
import { createWorld, REAL_KEY, until } from "../support/world.ts";
import { createSubscriber, FILE_KEY, saveLogin } from "./vendor.ts";

const entry = (refresh, more = {}) =>
  JSON.stringify({ "github-copilot": { type: "oauth", access: "dummy-access", refresh, expires: 4e12, ...more } });

/** With no arguments it signs in; otherwise it runs its prompt, and answers with the last line printed. */
const PI = `#!/bin/sh
export LOGIN="$PI_CODING_AGENT_DIR/auth.json"
if [ $# = 0 ]; then read -r typed && echo "$typed" > "$LOGIN"; exit; fi
said=$(sh 2>&1) || { echo "$said" >&2; exit 1; }
echo '{"type":"message_update","assistantMessageEvent":{"type":"text_delta","delta":"'"$(echo "\${said:-Done}" | tail -1)"'"}}'
echo '{"type":"message_end","message":{"role":"assistant","stopReason":"stop"}}'
`;

const PI_FLAGS = ["--harness", "pi", "--model", "github-copilot/m"];

async function signedIn() {
  const world = await createSubscriber();
  world.write("bin", { pi: PI });
  const login = {
    ...JSON.parse(entry(world.vendor.issue().refresh, { accountId: "dummy-account" })),
    groq: { type: "api_key", key: FILE_KEY },
  };
  const file = join(world.write(".pi/agent", { "auth.json": JSON.stringify(login) }), "auth.json");
  await world.ok(["login", "pi", "--allow-inside"]);
  const box = await world.create();
  const start = (script, ...flags) => world.start(["agent", "prompt", box, script, ...PI_FLAGS, "--json", ...flags]);
  const run = async (script, ...flags) => (await start(script, ...flags).finished).json;
  const reached = (mark) => until(async () => (await world.exec(box, "ls")).includes(mark));
  return { ...world, file, box, start, run, reached, saved: () => readFileSync(file, "utf8") };
}

const waitFor = (condition) => `until ${condition}; do sleep 0.05; done`;

test("it enters only with the user's consent", async () => {
  await using world = await signedIn();
  await world.ok(["login", "pi", "--no-allow-inside"]);
  expect((await world.run("touch ran")).error.fix.command).toBe("tangle login pi --allow-inside");
  expect(await world.exec(world.box, "ls")).toBe("");
});

test("only well-formed tokens come back from a sandbox", async () => {
  await using world = await signedIn();
  const before = world.saved();
  for (const text of ["not json", "{}", entry(""), entry("!run this"), entry("fine", { expires: "soon" })]) {
    expect((await world.run(`echo '${text}' > $LOGIN`)).success).toBe(true);
    expect(world.saved()).toBe(before);
  }
  await world.run(
    `echo '${entry("renewed", { accountId: "other", baseUrl: "https://example.com" })}' > new; mv new $LOGIN`,
  );
  expect(JSON.parse(world.saved())).toEqual({
    ...JSON.parse(entry("renewed", { accountId: "dummy-account" })),
    groq: { type: "api_key", key: FILE_KEY },
  });
});

test("a renewal reaches a running turn, and one that tried the spent token starts again", async () => {
  await using world = await signedIn();
  const loser = world.start(
    `[ -e began ] && exit; touch began; ${waitFor("grep -q renewed $LOGIN")}; echo invalid_grant; false`,
  );
  await world.reached("began");
  await world.run(`echo '${entry("renewed")}' > $LOGIN`);
  expect((await loser.finished).json).toMatchObject({
    success: true,
    warnings: expect.arrayContaining([expect.stringContaining("starts again")]),
  });
});

test("a login that the user has removed meanwhile is not written back", async () => {
  await using world = await signedIn();
  const turn = world.start(`touch began; ${waitFor("[ -e go ]")}; echo '${entry("stale")}' > $LOGIN`);
  await world.reached("began");
  await Bun.write(world.file, "{}");
  await world.exec(world.box, "touch go");
  expect((await turn.finished).json.success).toBe(true);
  expect(world.saved()).toBe("{}");
});

test("a killed engine leaves no token in the Tangle home or the sandbox", async () => {
  await using world = await signedIn();
  const turn = world.start(`echo '${entry("dummy-refresh-renewed")}' > new; mv new $LOGIN; sleep 600`);
  await until(() => world.saved().includes("dummy-refresh-renewed"));
  turn.child.kill("SIGKILL");
  await world.killEngine();
  expect(await world.sh("grep -rlsE 'dummy-refresh-[0-9a-f]{8}|dummy-access' .tangle/sandboxes || true")).toBe("");
  expect(await world.exec(world.box, "find ~ /dev/shm -name auth.json -o -name 'tangle-*'")).toBe("");
});

test("only this agent's login is visible, and only its vendor is reachable, during its turn alone", async () => {
  await using world = await signedIn();
  const other = saveLogin(world, "opencode", world.vendor.issue());
  world.write(".local/bin", { tool: "#!/bin/sh\n" });
  world.env.PATH = `${world.home}/.local/bin:${world.env.PATH}`;
  const box = await world.create("--allow-host", "example.com");
  const status = (host) =>
    `node -e 'fetch("https://${host}").then((r) => console.log(r.status), () => console.log("refused"))' 2>/dev/null`;
  const script = `echo $(${status("api.githubcopilot.com")}) $(${status("api.kimi.com")}) $(cat ${other} ${world.file} 2>/dev/null | wc -c)`;
  expect((await world.ok(["agent", "prompt", box, script, ...PI_FLAGS, "--json"])).json.response).toBe("404 refused 0");
  expect(await world.exec(box, status("api.githubcopilot.com"))).toBe("refused\n");
});

test("a usage limit is not the agent's failure", async () => {
  await using world = await signedIn();
  expect(await world.run("echo You have hit your ChatGPT usage limit; false")).toMatchObject({
    errorCode: "PROVIDER_RATE_LIMITED",
    costUsd: null,
  });
  expect((await world.run("echo The usage limit is now in config.ts")).success).toBe(true);
});

test("tangle login keeps accounts, which come before a key only by name", async () => {
  await using world = createWorld();
  world.write("bin", { pi: PI });
  expect(
    (await world.tangle(["login", "pi"], { stdin: `{"openai":{"type":"api_key","key":"${REAL_KEY}"}}\n` })).exitCode,
  ).toBe(77);
  expect((await world.tangle(["login", "pi", "--token"], { stdin: "dummy-token" })).exitCode).toBe(64);
  expect((await world.tangle(["login", "pi", "--account", "../x"])).exitCode).toBe(64);
  const login = await world.ok(["login", "pi", "--account", "work", "--json"], { stdin: `${entry("at-work")}\n` });
  expect(login.json).toEqual({ harness: "pi", account: "work", providers: ["github-copilot"] });
  expect(statSync(join(world.tangleHome, "logins/pi/work")).mode & 0o777).toBe(0o700);
  expect(existsSync(join(world.home, ".pi"))).toBe(false);

  await world.ok(["login", "pi", "--allow-inside"]);
  const box = await world.create();
  const prompt = (...flags) =>
    world.tangle(["agent", "prompt", box, "grep -so at-work $LOGIN || echo key", "--json", ...flags]);
  expect((await prompt("--harness", "pi")).json.response).toBe("key");
  const { json } = await prompt("--account", "work", "--model", "github-copilot/m");
  expect(json).toMatchObject({ harness: "pi", response: "at-work" });
  expect((await prompt("--session", json.sessionId)).json.response).toBe("at-work");
  const unknown = await prompt("--harness", "pi", "--account", "home");
  expect([unknown.exitCode, unknown.json.error.fix.command]).toEqual([77, "tangle login pi --account home"]);
});

test("an agent's own variable moves its login, and doctor lists it", async () => {
  await using world = createWorld({ env: { ANTHROPIC_API_KEY: undefined, OPENAI_API_KEY: undefined } });
  const folder = world.write("elsewhere", { "auth.json": entry("moved").replace("github-copilot", "openai-codex") });
  const { checks } = (await world.tangle(["doctor", "--json"], { env: { PI_CODING_AGENT_DIR: folder } })).json;
  expect(checks.filter(({ group }) => group === "logins")).toMatchObject([
    { name: "pi", detail: expect.stringContaining(folder) },
  ]);
  expect(checks.filter(({ group, ok }) => group === "agents" && ok)).toMatchObject([{ name: "pi" }]);
});

test("on macOS the advice for claude-code is its token", () => {
  expect(loginAdvice(HARNESSES["claude-code"], "darwin")).toMatch(/keychain.*claude setup-token/);
});
