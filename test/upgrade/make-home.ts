// Writes fixtures/first-format.tar.gz with a build of commit 2b5e03c:
// node scripts/isolated.mjs bun test/upgrade/make-home.ts <binary>
import assert from "node:assert/strict";
import { join } from "node:path";
import { commands, graphFile, route } from "../graph/support.ts";
import { createWorld, until } from "../support/world.ts";
import { batchOf, playScenario } from "./scenario.ts";

await using world = createWorld({ build: process.argv[2] });
const asked = playScenario(world, ["right", "late"]);
const repo = await world.repo();
const json = async (...args: string[]) => (await world.tangle([...args, "--json"], { cwd: repo })).json;

const sandboxId = await world.create("--name", "mine", "--from", repo);
const prompt = await json("agent", "prompt", sandboxId, "talk", "--harness", "claude-code");
const { batchId } = (await world.ok(batchOf("nightly", repo, "one", "two"))).json;
await json("fleet", "run", "swarm", "--agents", "2", "--harness", "claude-code", "--from", ".", "--fleet-id", "crew");
const graph = graphFile(world, {
  nodes: commands({ build: "echo built >> log.txt", publish: "echo published >> log.txt" }),
  gates: [{ id: "ship", question: "Ship it?", choices: ["approve"] }],
  entry: ["build"],
  edges: [route("build", "ship"), route("ship", "publish", { when: { pointer: "/choice", equals: "approve" } })],
});
const parked = await json("graph", "run", graph);
assert.equal(parked.status, "waiting", JSON.stringify(parked));
const graphId = parked.runId;
await world.ok(["secret", "create", "wiki"], { stdin: "dummy-wiki-token" });
const serverKey = await json("serve", "keys", "create", "--name", "ada");

const supervising = world.start(["supervise", "Work"], { cwd: repo });
const cutBatch = world.start(batchOf("cut", repo, "early", "late"));
await until(() => asked.includes("right") && asked.includes("late"));
const supervisedId = /run_\w+/.exec(supervising.output("stderr"))?.[0];
const served = world.model.served.totalTokens;
await world.killEngine();
await Promise.all([supervising.finished, cutBatch.finished]);

const facts = { repo, sandboxId, sessionId: prompt.sessionId, batchId, graphId, supervisedId, serverKey, served };
world.write(".", { "facts.json": JSON.stringify(facts, null, 2) });
const archive = join(import.meta.dir, "fixtures/first-format.tar.gz");
const leftOut = "--exclude=engine.sock --exclude=.tangle/reserve --exclude='*.work/work' --exclude='*.sample'";
await world.sh(`tar --numeric-owner ${leftOut} -czf ${archive} .tangle repo-1 facts.json`);
