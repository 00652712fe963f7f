import { afterAll, beforeAll, expect, test } from "bun:test";
import { batchRun, standIn } from "../batch/support.ts";
import { until } from "../support/world.ts";
import { type Server, startServer } from "./support.ts";

const PRICE = { input: 3, output: 15, cacheRead: 0, cacheWrite: 0 };
const QUOTAS = ["--max-spend-usd", "2", "--max-memory", "1024", "--max-disk", "4", "--keyless-rate-limit", "5"];
/** An agent that calls the model until it is refused. */
const LOOP = `while curl -sf -o /dev/null "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" \\
  -d '{"model":"claude-sonnet-4-6","max_tokens":32000,"messages":[{"role":"user","content":"go"}]}'; do :; done`;

let server: Server;
beforeAll(async () => {
  server = await startServer({ flags: QUOTAS });
  server.world.write(".tangle", { "config.json": JSON.stringify({ prices: { "claude-sonnet-4-6": PRICE } }) });
});
afterAll(() => server[Symbol.asyncDispose]());

test("spend holds in the middle of parallel turns, beside a budget and across a kill, for each user apart", async () => {
  standIn(server.world, LOOP);
  const { model } = server;
  model.setScript(() => {
    const outputTokens = Math.min(model.requests.at(-1)?.body.max_tokens, 9000);
    return { text: "More.", usage: { inputTokens: 20, outputTokens } };
  });
  const served = () => (model.served.inputTokens * PRICE.input + model.served.outputTokens * PRICE.output) / 1e6;
  const alice = await server.client("alice");
  const errorOf = async (who: typeof alice, ...flags: string[]) => {
    const [box] = (await who.ok(["sandbox", "list", "--json"])).json;
    const words = ["agent", "prompt", box?.id ?? (await who.create()), "go", "--harness", "claude-code", "--json"];
    return (await who.tangle([...words, ...flags])).json.error;
  };
  expect(await errorOf(alice, "--max-spend-usd", "0.3")).toContain("The budget ran out");
  expect(served()).toBeWithin(0.25, 0.300001);

  const { json } = await alice.tangle(batchRun(2, "--max-spend-usd", "50"));
  expect(json.counts.budget_exhausted).toBe(2);
  const spent = served();
  expect(spent).toBeWithin(1.9, 2.000001);
  await server.restart();
  expect(await errorOf(alice)).toContain("Your spend quota on this server ran out");
  expect(served()).toBe(spent);
  const { subscription } = (await alice.ok(["usage", "--json"])).json;
  expect(subscription.limits).toEqual({ maxSpendUsd: 2, maxMemoryMB: 1024, maxDiskGB: 4, maxConcurrentSandboxes: 32 });
  expect(subscription.creditsUsedUsd).toBeCloseTo(spent, 6);

  await errorOf(await server.client("bob"), "--max-tokens", "5000");
  expect(served()).toBeGreaterThan(spent);

  const erin = await server.client("erin");
  const soFar = served();
  server.world.write("bin", { claude: `#!/bin/sh\n${LOOP}; sleep 600` });
  const terminal = `/v1/sandboxes/${await erin.create()}/runtime/agents/sessions/s/interactive`;
  await server.call(`POST ${terminal}`, {
    key: erin.key,
    body: { initialPrompt: "go", backend: { type: "claude-code" } },
  });
  await until(async () => (await (await server.call(`GET ${terminal}`, { key: erin.key })).text()).includes("quota"));
  expect(served() - soFar).toBeWithin(1.9, 2.000001);
});

test("memory is shared among running sandboxes, and disk among all", async () => {
  const carol = await server.client("carol");
  const refusal = async (...words: string[]) =>
    (await carol.tangle(["sandbox", ...words, "--json"])).json.error.message;
  const list = async () => (await carol.ok(["sandbox", "list", "--json"])).json;
  expect(await refusal("create", "--memory", "2000")).toContain("memory quota on this server has no room for 2,000 MB");
  const usual = await carol.create();
  expect(await list()).toMatchObject([{ resources: { memoryMB: 256, diskGB: 1 } }]);
  const large = await carol.create("--memory", "1000", "--disk", "2.5");
  expect(await list()).toMatchObject([{ status: "stopped" }, { status: "running" }]);

  const working = carol.start(["exec", large, "--", "echo begun; sleep 600"]);
  await until(() => working.output("stdout").includes("begun"));
  expect(await refusal("resume", usual)).toContain("memory quota");
  working.child.kill();
  await working.finished;
  expect(await refusal("create")).toContain("disk quota on this server has no room for 1 GB");
  expect(await refusal("resume", usual, "--disk", "2")).toContain("disk quota");
  await carol.ok(["sandbox", "delete", large, "--force"]);
  await carol.ok(["sandbox", "resume", usual, "--disk", "2"]);
  expect(await list()).toMatchObject([{ resources: { diskGB: 2 } }]);
});

test("a flood with no valid key is turned away, and locks out neither a key from its address nor a probe", async () => {
  const { key } = await server.createKey("dave");
  const flood = await Promise.all(Array.from({ length: 30 }, () => server.call("GET /v1/sandboxes", { key: "wrong" })));
  expect(new Set(flood.map(({ status }) => status))).toEqual(new Set([401, 429]));
  expect(flood.find(({ status }) => status === 429)?.headers.get("retry-after")).toMatch(/^\d+$/);
  expect((await server.call("GET /v1/sandboxes", { key })).status).toBe(200);
  expect((await server.call("GET /openapi.json", { key })).status).toBe(200);
  expect((await server.call("GET /health")).status).toBe(200);
});

test("snapshots come to no more than the disk quota, and deleting one makes room", async () => {
  await using small = await startServer({ flags: ["--max-disk", "0.04"] });
  const alice = await small.client();
  const box = await alice.create("--disk", "0.04");
  await alice.exec(box, "head -c 25M /dev/urandom > large");
  const take = async () => (await alice.tangle(["snapshot", "create", box, "--json"])).json;
  const { snapshotId } = await take();
  expect((await take()).error).toMatchObject({ code: "FORBIDDEN", what: expect.stringContaining("snapshot") });
  await alice.ok(["snapshot", "delete", box, snapshotId]);
  expect((await take()).error).toBeUndefined();
});
