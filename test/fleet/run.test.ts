import { expect, test } from "bun:test";
import { CALL_MODEL, standIn } from "../batch/support.ts";
import { createWorld, until, type World } from "../support/world.ts";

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
  expect((await world.tangle(["runs", "wait", json.runId])).exitCode).toBe(1);
});

/** Two agents that each add a line to a file. The model leaves the first call of `slow` unanswered. */
async function startWithOneStuck(world: World, ...flags: string[]) {
  standIn(world, `echo line >> "$prompt.txt"\n${CALL_MODEL}\nanswer done`);
  const asked: string[] = [];
  world.model.setScript(({ prompt }) => {
    const hang = prompt === "slow" && !asked.includes("slow");
    asked.push(prompt);
    return hang ? { hang } : { text: "Done" };
  });
  const agents = ["quick", "slow"].map((task) => ({ agentId: task, task, harness: "claude-code" }));
  world.write(".", { "agents.json": JSON.stringify(agents) });
  const from = ["--from", await world.repo(), "--fleet-id", "f", "--name", "pair"];
  const command = world.start(["fleet", "run", "--agents", "agents.json", ...from, "--json", ...flags]);
  await until(
    async () => asked.includes("slow") && (await world.tangle(["fleet", "diff", "f", "quick"])).exitCode === 0,
  );
  return { asked, command };
}

test("a detached run outlives its engine, and repeats no agent that finished", async () => {
  await using world = createWorld();
  const { asked, command } = await startWithOneStuck(world, "--detach");
  const { runId } = (await command.finished).json;
  await world.killEngine();
  const { json } = await world.ok(["runs", "wait", runId, "--json"]);
  expect(json.results.map(({ name }) => name)).toEqual(["quick", "slow"]);
  expect(json.report).toMatchObject({ deleted: true, results: [{ status: "completed" }, { status: "completed" }] });
  expect(asked.toSorted()).toEqual(["quick", "slow", "slow"]);
  expect((await world.ok(["runs", "logs", "pair"])).stdout).toContain("slow completed");
  expect((await world.ok(["apply", "pair", "--result", "quick", "--json"])).json.files).toEqual(["quick.txt"]);
  expect((await world.tangle(["fleet", "create", "--fleet-id", "f", "--json"])).json.error.code).toBe("CONFLICT");
  await world.ok(["runs", "delete", "pair", "--force"]);
  await world.ok(["fleet", "create", "--fleet-id", "f"]);
});

test("Ctrl-C deletes the fleet, and resuming goes on from the diff with what is left of the budget", async () => {
  await using world = createWorld();
  const { asked, command } = await startWithOneStuck(world, "--max-spend-usd", "50");
  command.child.kill("SIGINT");
  const { exitCode, json } = await command.finished;
  expect(exitCode).toBe(130);
  expect(json).toMatchObject({ deleted: true, results: [{ status: "completed" }, { status: "cancelled" }] });
  expect(json.spend.spentUsd).toBeGreaterThan(0);
  const { report } = (await world.ok(["runs", "resume", json.runId, "--json"])).json;
  expect(report.spend.capUsd).toBe(json.spend.remainingUsd);
  expect(asked.toSorted()).toEqual(["quick", "slow", "slow"]);
  expect((await world.ok(["fleet", "diff", "f", "slow"])).stdout).toEndWith("+line\n+line\n");
  expect((await world.ok(["sandbox", "list", "--json"])).json).toEqual([]);
});

test("deleting a fleet cancels its run, whose diffs stay", async () => {
  await using world = createWorld();
  const { command } = await startWithOneStuck(world);
  await world.ok(["fleet", "delete", "f"]);
  expect((await command.finished).exitCode).toBe(1);
  expect((await world.ok(["runs", "show", "pair", "--json"])).json).toMatchObject({
    status: "cancelled",
    resultCount: 2,
  });
  expect((await world.ok(["fleet", "diff", "f", "slow"])).stdout).toContain("+line");
});
