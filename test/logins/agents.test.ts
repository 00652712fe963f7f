// The real agents, on dummy logins.
import { describe, expect, test } from "bun:test";
import { readFileSync, statSync } from "node:fs";
import { staysUnderCap } from "../budget/loop.ts";
import { REAL_AGENTS } from "../support/agents.ts";
import { shellThenSay, USAGE_PER_ANSWER } from "../support/scripted-model.ts";
import { createSubscriber, FILE_KEY, LOGIN_FILES, saveLogin } from "./vendor.ts";

const LOGIN_NAMES = "-name auth.json -o -name .credentials.json -o -name kimi-code.json";
const SHOW_LOGIN = `env; find ~ ${LOGIN_NAMES} | xargs -r cat`;

describe.each([...REAL_AGENTS])("%s", (harness) => {
  test("works on an expired login that stays outside, continues, and says when the login is rejected", async () => {
    await using world = await createSubscriber();
    const { vendor, model } = world;
    const file = saveLogin(world, harness, vendor.issue(-60));
    const box = await world.create("--network", "none");
    const prompt = (...flags) =>
      world.tangle(["agent", "prompt", box, "Go", "--harness", harness, "--json", "-t", "60000", ...flags]);

    model.setScript(shellThenSay([SHOW_LOGIN], "Done."));
    const first = (await prompt()).json;
    expect(first).toMatchObject({ success: true, response: "Done.", costUsd: null, usage: model.served });
    expect(first.warnings).toEqual([expect.stringContaining("stays outside")]);
    expect(model.requests.at(-1).raw).toContain("PATH=");
    for (const secret of [FILE_KEY, "dummy-refresh", vendor.latest.access])
      expect(model.requests.at(-1).raw).not.toContain(secret);

    expect(vendor).toMatchObject({ renewals: 1, refused: 0 });
    const saved = readFileSync(file, "utf8");
    expect(saved).toContain(vendor.latest.refresh);
    expect(Object.keys(JSON.parse(saved))).toEqual(Object.keys(LOGIN_FILES[harness][1](vendor.latest)));
    expect(statSync(file).mode & 0o777).toBe(0o600);
    expect(await world.exec(box, "grep -rl dummy-refresh ~ /dev/shm; true")).toBe("");

    model.setScript(() => ({ text: "Again." }));
    const second = (await prompt("--session", first.sessionId)).json;
    expect(second).toMatchObject({ response: "Again.", costUsd: null, usage: USAGE_PER_ANSWER, warnings: [] });

    vendor.revoke();
    const rejected = await prompt();
    expect(rejected.json).toMatchObject({ errorCode: "PROVIDER_AUTH", fix: { command: `tangle login ${harness}` } });
    expect(rejected.exitCode).toBe(77);
    expect(readFileSync(file, "utf8")).toBe(saved);
  });
});

test.each(["claude-code", "codex", "pi"])("four of %s at once renew one expired login once", async (harness) => {
  await using world = await createSubscriber();
  const file = saveLogin(world, harness, world.vendor.issue(-60));
  // No answer comes until all four are running.
  const all = Promise.withResolvers<void>();
  const arrived = new Set();
  world.model.setScript(async ({ prompt }) => {
    if (arrived.add(prompt).size === 4) all.resolve();
    await all.promise;
    return { text: "Done." };
  });
  const boxes = await Promise.all([1, 2, 3, 4].map(() => world.create()));
  const results = await Promise.all(
    boxes.map((box) => world.tangle(["agent", "prompt", box, `In ${box}`, "--json", "-t", "60000"])),
  );
  expect(results.map(({ json }) => [json.harness, json.error, json.response])).toEqual(
    Array(4).fill([harness, undefined, "Done."]),
  );
  expect(world.vendor).toMatchObject({ renewals: 1, refused: 0 });
  expect(readFileSync(file, "utf8")).toContain(world.vendor.latest.refresh);
});

test.each(["claude-code", "codex"])("a token cap holds in the middle of a turn on %s's login", async (harness) => {
  await using world = await createSubscriber();
  saveLogin(world, harness, world.vendor.issue());
  await staysUnderCap(world, harness, 50_000);
});

test("a token that is revoked early is renewed, a cap that ChatGPT refuses is dropped, and a plan's limit is named", async () => {
  await using world = await createSubscriber();
  saveLogin(world, "pi", world.vendor.issue());
  world.vendor.expire();
  world.model.setScript(() =>
    world.model.requests.at(-1).body.max_output_tokens
      ? { status: 400, body: { detail: "Unsupported parameter: max_output_tokens" } }
      : { text: "Done." },
  );
  const prompt = async () =>
    (await world.tangle(["agent", "prompt", await world.create(), "Go", "--max-tokens", "99000", "--json"])).json;
  expect([(await prompt()).response, world.vendor.renewals]).toEqual(["Done.", 1]);
  expect(world.model.requests.at(-1).body).toMatchObject({ store: false, instructions: expect.stringContaining("pi") });
  world.model.setScript(() => ({
    status: 429,
    body: { error: { type: "usage_limit_reached", message: "Used up", resets_at: 4e9 } },
  }));
  expect(await prompt()).toMatchObject({
    errorCode: "PROVIDER_RATE_LIMITED",
    error: expect.stringContaining("resets 2096-"),
  });
});

test("claude-code's long-lived token stays outside, and a limit notice is no answer", async () => {
  await using world = await createSubscriber("sk-ant-oat01-");
  const { access } = world.vendor.issue();
  await world.ok(["login", "claude-code", "--token"], { stdin: `${access}\n` });
  const box = await world.create("--network", "none");
  const prompt = () => world.tangle(["agent", "prompt", box, "Go", "--json"]);

  world.model.setScript(shellThenSay(["env; cat /proc/$PPID/environ"], "Done."));
  expect((await prompt()).json).toMatchObject({
    response: "Done.",
    costUsd: null,
    usage: world.model.served,
    warnings: [expect.stringContaining("stays outside")],
  });
  expect(world.model.requests.at(-1).raw).toContain("ANTHROPIC_BASE_URL");
  expect(world.model.requests.at(-1).raw).not.toContain(access);

  world.model.setScript(() => ({ text: "You've hit your limit · resets 3pm (UTC)" }));
  const limited = await prompt();
  expect([limited.exitCode, limited.json.errorCode]).toEqual([75, "PROVIDER_RATE_LIMITED"]);

  world.vendor.revoke();
  expect((await prompt()).json).toMatchObject({
    errorCode: "PROVIDER_AUTH",
    fix: { command: "tangle login claude-code --token" },
  });
});
