import { expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { scriptedFix } from "../demo/scripted-fix.ts";
import { createWorld, processesWith, ROOT, uniqueSeconds, until, type World } from "./support/world.ts";

function startDemo(world: World, ...args: string[]) {
  const scratch = world.write("scratch", {});
  const running = world.spawn(["bun", join(ROOT, "demo/main.ts"), ...args], { env: { TMPDIR: scratch } });
  const leftovers = () => [...readdirSync(scratch).filter((name) => /^tangle/.test(name)), ...processesWith(scratch)];
  return { ...running, leftovers };
}

test("the demo shows the test failing, the job, and the test passing", async () => {
  await using world = createWorld();
  const demo = startDemo(world);
  const { exitCode, stdout, stderr } = await demo.finished;
  expect(exitCode, stdout + stderr).toBe(0);
  expect(stdout).toMatch(/SCRIPTED.*fail 1.*\$ tangle agent prompt.*\$ tangle apply.*fail 0/s);
  expect(world.model.requests).toEqual([]);
  expect(demo.leftovers()).toEqual([]);
});

test("--live uses the user's provider, key and model", async () => {
  await using world = createWorld();
  world.model.setScript(scriptedFix);
  const { exitCode, stdout, stderr } = await startDemo(world, "--live", "--model", "claude-haiku-4-5").finished;
  expect(exitCode, stdout + stderr).toBe(0);
  expect(stdout).not.toContain("SCRIPTED");
  expect(world.model.requests.at(-1)?.body.model).toStartWith("claude-haiku-4-5");
});

test("--live with no key says which to set", async () => {
  await using world = createWorld({ env: { ANTHROPIC_API_KEY: undefined, OPENAI_API_KEY: undefined } });
  const { exitCode, stderr } = await world.spawn(["node", join(ROOT, "scripts/demo.mjs"), "--live"]).finished;
  expect(exitCode).toBe(1);
  expect(stderr).toContain("ANTHROPIC_API_KEY");
});

test("the demo fails, and cleans up, when the agent fixes nothing", async () => {
  await using world = createWorld();
  const demo = startDemo(world, "--live");
  const { exitCode, stderr } = await demo.finished;
  expect(exitCode).toBe(1);
  expect(stderr).toContain("The demo failed: `tangle agent prompt");
  expect(demo.leftovers()).toEqual([]);
});

test("an interrupted demo cleans up", async () => {
  await using world = createWorld();
  const sleep = `sleep ${uniqueSeconds()}`;
  world.model.setScript(() => ({ shell: sleep }));
  const demo = startDemo(world, "--live");
  await until(() => processesWith(sleep).length);
  demo.child.kill("SIGINT");
  expect((await demo.finished).exitCode).toBe(1);
  expect([...demo.leftovers(), ...processesWith(sleep)]).toEqual([]);
});
