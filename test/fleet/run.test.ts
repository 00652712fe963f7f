import { expect, test } from "bun:test";
import { CALL_MODEL, standIn } from "../batch/support.ts";
import { createWorld } from "../support/world.ts";

test("real agents are packed by memory, and each gets its own task", async () => {
  await using world = createWorld();
  world.model.setScript(() => ({ text: "Done" }));
  const agents = ["first", "second", "third"].map((task) => ({ task, harness: "codex", model: "gpt-5" }));
  world.write(".", { "agents.json": JSON.stringify(agents) });
  const { json } = await world.ok(["fleet", "run", "--agents", "agents.json", "--memory", "900", "--json"]);
  expect(json.sandboxes).toMatchObject([{ agentIds: ["agent-0", "agent-1"] }, { agentIds: ["agent-2"] }]);
  expect(json.results).toMatchObject(agents.map(() => ({ status: "completed", result: "Done" })));
  const heard = JSON.stringify(world.model.requests);
  for (const { task } of agents) expect(heard).toContain(`"${task}"`);
  expect((await world.ok(["sandbox", "list", "--json"])).json).toEqual([]);
});

test("an inline profile reaches its agent, whose diff can be read after the run", async () => {
  await using world = createWorld();
  const steps = [{ shell: "echo made > new.txt" }];
  world.model.setScript(() => steps.shift() ?? { text: "Done" });
  const profile = { name: "p", prompt: { systemPrompt: "Speak like a lighthouse" } };
  world.write(".", { "agents.json": JSON.stringify([{ agentId: "one", harness: "claude-code", profile }]) });
  const flags = ["--agents", "agents.json", "--from", await world.repo(), "--fleet-id", "f"];
  const { stdout, stderr } = await world.ok(["fleet", "run", "Work", ...flags]);
  expect(stdout).toContain("completed");
  expect(stderr).toContain("tangle fleet apply f one");
  expect(JSON.stringify(world.model.requests)).toContain("Speak like a lighthouse");
  expect((await world.ok(["fleet", "diff", "f", "one"])).stdout).toContain("+made");
  await world.ok(["fleet", "delete", "f", "--diffs"]);
  expect((await world.tangle(["fleet", "diff", "f", "one", "--json"])).json.error.code).toBe("NOT_FOUND");
});

test("agents whose key is rejected are not blamed for it", async () => {
  await using world = createWorld({ env: { ANTHROPIC_API_KEY: "dummy-wrong-key" } });
  standIn(world, CALL_MODEL);
  const { exitCode, json } = await world.tangle(["fleet", "run", "Work", "--agents", "2", "--json"]);
  expect(exitCode).toBe(1);
  expect(json.results.map(({ errorCode }) => errorCode)).toEqual(["PROVIDER_AUTH", "PROVIDER_AUTH"]);
});
