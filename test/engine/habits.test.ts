// The gateway, against what real providers are known to do.

import { describe, expect, test } from "bun:test";
import { once } from "node:events";
import { createServer } from "node:http";
import { crc32 } from "node:zlib";
import { standIn } from "../batch/support.ts";
import { useWorld } from "../drivers/contract.ts";
import { type Reply, shellThenSay } from "../support/scripted-model.ts";
import { createWorld, REAL_KEY } from "../support/world.ts";

const current = useWorld(createWorld);
const NO_WAIT = { "retry-after": "0" };
const SONNET = ["--harness", "claude-code", "--model", "claude-sonnet-4-6"];

/** The replies come in order, and the last again and again. */
async function ask(replies: Reply[], flags = SONNET, env = {}) {
  const world = current();
  const before = world.model.requests.length;
  if (replies.length > 0) world.model.setScript(() => (replies.length > 1 ? replies.shift() : replies[0]));
  const { json, exitCode } = await world.tangle(["agent", "prompt", await world.create(), "Hi", "--json", ...flags], {
    env,
  });
  const requests = world.model.requests.slice(before).filter(({ path }) => !path.includes("_tokens"));
  return { ...json, exitCode, requests };
}
const DONE = { text: "Done." };

describe("an error after the status 200", () => {
  test.each([
    ["claude-code", "claude-opus-5-5", "overloaded_error"],
    ["codex", "gpt-5.5", "server_error"],
    ["pi", "openai/gpt-4.1", "server_error"],
  ])("is tried again for %s, and costs only what was reported", async (harness, model, errorEvent) => {
    const run = await ask([{ errorEvent }, DONE], ["--harness", harness, "--model", model, "--max-spend-usd", "2"]);
    expect(run).toMatchObject({
      success: true,
      response: "Done.",
      warnings: [expect.stringContaining("trying again")],
    });
    expect([run.requests.length, run.costUsd > 0, run.costUsd < 0.01]).toEqual([2, true, true]);
  });

  test("that comes in the middle of an answer does not spend the budget", async () => {
    const flags = ["--harness", "claude-code", "--model", "claude-opus-5-5", "--max-spend-usd", "2"];
    const run = await ask([{ errorEvent: "overloaded_error", text: "Half an" }, DONE], flags);
    expect(run).toMatchObject({ success: true, response: expect.stringContaining("Done.") });
  });

  test.each([undefined, "Half an answer"])("that is about credit ends the turn, after the text %p", async (text) => {
    const run = await ask([{ errorEvent: "insufficient_quota", text }], ["--harness", "codex", "--model", "gpt-5.5"]);
    expect([run.errorCode, run.requests.length]).toEqual(["PROVIDER_BILLING", 1]);
  });
});

test.each([
  [400, { message: "You have reached your specified API usage limits." }],
  [429, { message: "No", details: { error_code: "enforced_spend_limit_reached" } }],
  [429, { message: "No", code: "credit_balance_exhausted" }],
  [429, { message: "No", code: "project_spend_limit_exceeded" }],
])("a spend limit, as %i %j, ends the turn at once", async (status, error) => {
  const run = await ask([{ status, body: { error } }]);
  expect([run.errorCode, run.requests.length]).toEqual(["PROVIDER_BILLING", 1]);
});

test("a provider that fails many times is waited for, which is said, and counts as one call", async () => {
  const calls = async () => (await current().ok(["usage", "--json"])).json.calls;
  const before = await calls();
  const run = await ask(
    [...Array(15).fill({ status: 529, headers: NO_WAIT }), DONE],
    [...SONNET, "--max-spend-usd", "1"],
  );
  expect(run).toMatchObject({
    success: true,
    warnings: expect.arrayContaining([expect.stringContaining("anthropic is failing")]),
  });
  expect([run.requests.length, (await calls()) - before, run.warnings.length <= 3]).toEqual([16, 1, true]);
});

test.each([
  [429, 75, "PROVIDER_RATE_LIMITED"],
  [529, 69, "PROVIDER_UNAVAILABLE"],
])("a %i that outlasts the timeout exits %i, and costs nothing", async (status, exitCode, errorCode) => {
  const run = await ask([{ status, headers: { "retry-after": "600" } }]);
  expect(run).toMatchObject({ exitCode, errorCode, costUsd: 0 });
});

test("an address that has never answered is soon given up", async () => {
  const run = await ask([DONE], SONNET, { ANTHROPIC_BASE_URL: "http://127.0.0.1:9" });
  expect([run.exitCode, run.error]).toEqual([69, expect.stringContaining("cannot be reached")]);
});

describe("a dollar cap", () => {
  test.each(["claude-code", "codex"])("holds on the default model of %s", async (harness) => {
    const run = await ask([DONE], ["--harness", harness, "--max-spend-usd", "5"]);
    expect([run.success, run.costUsd > 0]).toEqual([true, true]);
  });

  test("takes a new model at its family's dearest price, until the list is refreshed", async () => {
    const flags = ["--harness", "pi", "--model", "claude-haiku-9", "--max-spend-usd", "5"];
    const reply = { ...DONE, usage: { outputTokens: 1000 } };
    expect(await ask([reply], flags)).toMatchObject({
      costUsd: 0.005,
      costEstimated: true,
      warnings: [expect.stringContaining("estimate")],
    });
    const list = [
      { id: "anthropic", models: [{ id: "h9", match: { equals: "claude-haiku-9" }, prices: { output_mtok: 2 } }] },
    ];
    using server = Bun.serve({
      hostname: "127.0.0.1",
      port: 0,
      fetch: ({ url }) => Response.json(url.endsWith("good") ? list : {}),
    });
    await current().ok(["prices", "update", "--from", `${server.url}good`]);
    expect((await current().tangle(["prices", "update", "--from", `${server.url}bad`])).exitCode).toBe(65);
    expect(await ask([reply], flags)).toMatchObject({ costUsd: 0.002, warnings: [] });
  });

  const CALL = (fields: object) =>
    `curl -s $ANTHROPIC_BASE_URL/v1/messages -H "x-api-key: $ANTHROPIC_API_KEY" -d '${JSON.stringify({ model: "claude-opus-5-5", max_tokens: 128_000, messages: [{ role: "user", content: "Hi" }], ...fields })}'`;

  test("leaves a batch parallel, and an answer that outgrows its share is asked for again", async () => {
    await using world = createWorld();
    standIn(
      world,
      `touch /tmp/ready; ${CALL({ stream: true })} > seen; answer "$(grep -o 'output_tokens":[0-9]*' seen | tail -1 | tr -dc 0-9)"`,
    );
    const all = Promise.withResolvers<void>();
    let arrived = 0;
    world.model.setScript(async () => {
      const cap = world.model.requests.at(-1).body.max_tokens;
      const nth = ++arrived;
      if (nth === 4) all.resolve();
      await all.promise;
      return { text: "Done.", usage: { inputTokens: 10, outputTokens: nth >= 4 ? Math.min(cap, 100_000) : 5 } };
    });
    const tasks = ["a", "b", "c", "d"].flatMap((id) => ["--task", `${id}=Hi`]);
    const flags = ["--backend", "a=claude-code", "--concurrency", "4", "--max-spend-usd", "3.9", "--json"];
    const { json } = await world.ok(["batch", "run", ...tasks, ...flags]);
    expect(json.results.map(({ response }) => response).sort()).toEqual(["100000", "5", "5", "5"]);
    expect([arrived, json.costUsd <= 3.9]).toEqual([5, true]);
  });

  test("counts web searches, and refuses fast mode", async () => {
    await using world = createWorld();
    const usage = { input_tokens: 0, output_tokens: 1000, server_tool_use: { web_search_requests: 3 } };
    world.model.setScript(() => ({ status: 200, body: { content: [], usage } }));
    const prompt = async (fields: object) => {
      standIn(world, `${CALL(fields)}; answer done`);
      return (await world.tangle(["agent", "prompt", await world.create(), "Hi", "--max-spend-usd", "5", "--json"]))
        .json;
    };
    expect((await prompt({ tools: [{ type: "web_search_20250305" }] })).costUsd).toBeCloseTo(0.05, 9);
    expect(await prompt({ speed: "fast" })).toMatchObject({
      errorCode: "PRICE_UNKNOWN",
      error: expect.stringContaining("fast mode"),
    });
  });
});

test("the user's headers, organisation and model are kept, and stay outside", async () => {
  const env = {
    ANTHROPIC_CUSTOM_HEADERS: "X-Team: blue\r\nX-Secret: a:dummy-header-secret\n",
    ...{ ANTHROPIC_MODEL: "claude-haiku-4-5", OPENAI_ORG_ID: "org-1", OPENAI_PROJECT: "proj-1" },
  };
  current().model.setScript(shellThenSay(["env"], "Done."));
  const { requests } = await ask([], ["--harness", "claude-code"], env);
  expect(requests[0]).toMatchObject({
    headers: { "x-team": "blue", "x-secret": "a:dummy-header-secret" },
    body: { model: "claude-haiku-4-5" },
  });
  expect(requests[1].raw).not.toContain("dummy-header-secret");
  expect((await ask([DONE], ["--harness", "pi", "--model", "gpt-5.5"], env)).requests[0]).toMatchObject({
    api: "responses",
    headers: { "openai-organization": "org-1", "openai-project": "proj-1" },
  });
  expect((await ask([DONE], SONNET, { ANTHROPIC_CUSTOM_HEADERS: "no colon" })).exitCode).toBe(64);
});

test.each(["pi", "opencode"])("%s speaks Gemini, whose thinking is counted", async (harness) => {
  const usage = { inputTokens: 10, cacheReadInputTokens: 5, outputTokens: 30, reasoningTokens: 20 };
  const flags = ["--harness", harness, "--model", "gemini-3.8-flash", "--max-tokens", "20000"];
  const run = await ask([{ ...DONE, usage }], flags, { GEMINI_API_KEY: REAL_KEY });
  expect(run).toMatchObject({ response: "Done.", usage });
  expect([run.costUsd > 0, run.requests[0].body.generationConfig.maxOutputTokens < 20_000]).toEqual([true, true]);
});

test("a model's settings in the config reach the agent", async () => {
  await using world = createWorld();
  world.write(".tangle", { "config.json": JSON.stringify({ models: { "openai/small": { contextTokens: 32_000 } } }) });
  await world.ok(["agent", "prompt", await world.create(), "Hi", "--harness", "pi", "--model", "openai/small"]);
  expect(world.model.requests[0].body.max_tokens).toBe(8000);
});

describe("a cloud", () => {
  function frame(json: string) {
    const header = (name: string, value: string) =>
      Buffer.from([name.length, ...Buffer.from(name), 7, 0, value.length, ...Buffer.from(value)]);
    const word = (value: number) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
    const headers = Buffer.concat([
      header(":message-type", "event"),
      header(":event-type", "chunk"),
      header(":content-type", "application/json"),
    ]);
    const payload = Buffer.from(JSON.stringify({ bytes: Buffer.from(json).toString("base64") }));
    const lengths = Buffer.concat([word(16 + headers.length + payload.length), word(headers.length)]);
    const whole = Buffer.concat([lengths, word(crc32(lengths)), headers, payload]);
    return Buffer.concat([whole, word(crc32(whole))]);
  }

  test.each([
    [
      "BEDROCK",
      { AWS_BEARER_TOKEN_BEDROCK: "dummy-cloud" },
      /^\/model\/[\w.]*anthropic\.claude[^/]*\/invoke-with-response-stream$/,
    ],
    [
      "VERTEX",
      { CLOUDSDK_AUTH_ACCESS_TOKEN: "dummy-cloud", ANTHROPIC_VERTEX_PROJECT_ID: "p1" },
      /^\/projects\/p1\/locations\/us-east5\/.*:streamRawPredict$/,
    ],
    ["FOUNDRY", { ANTHROPIC_FOUNDRY_API_KEY: "dummy-cloud" }, /^\/v1\/messages$/],
  ])("%s gets claude-code's calls, metered and with its key outside", async (cloud, variables, path) => {
    const world = current();
    const seen = [];
    using server = Bun.serve({
      hostname: "127.0.0.1",
      port: 0,
      async fetch(request) {
        const { pathname } = new URL(request.url);
        if (/count.tokens/.test(pathname)) return new Response("{}", { status: 404 });
        const body = JSON.stringify({ model: "m", stream: pathname.includes("stream"), ...(await request.json()) });
        seen.push([pathname, request.headers.get("x-api-key") ?? request.headers.get("authorization")]);
        const answer = await fetch(`${world.model.url}/v1/messages`, {
          method: "POST",
          body,
          headers: { "x-api-key": REAL_KEY },
        });
        if (!pathname.endsWith("-stream")) return answer;
        const frames = Array.from((await answer.text()).matchAll(/^data: (.*)/gm), ([, json]) => frame(json));
        return new Response(Buffer.concat(frames), {
          headers: { "content-type": "application/vnd.amazon.eventstream" },
        });
      },
    });
    world.model.setScript(shellThenSay(["env"], "Done."));
    const env = { [`CLAUDE_CODE_USE_${cloud}`]: "1", [`ANTHROPIC_${cloud}_BASE_URL`]: server.url.origin, ...variables };
    const before = world.model.served.totalTokens;
    const run = await ask([], ["--max-spend-usd", "9"], env);
    expect(run).toMatchObject({ response: "Done.", usage: { totalTokens: world.model.served.totalTokens - before } });
    expect(seen.at(-1)).toEqual([expect.stringMatching(path), expect.stringContaining("dummy-cloud")]);
    expect([seen.length, run.costUsd > 0, run.requests.at(-1).raw.includes("dummy-cloud")]).toEqual([
      run.requests.length,
      true,
      false,
    ]);
  });

  test.each([
    [{ CLAUDE_CODE_USE_BEDROCK: "1", AWS_PROFILE: "work" }, "AWS_BEARER_TOKEN_BEDROCK"],
    [{ CLAUDE_CODE_USE_VERTEX: "true", ANTHROPIC_VERTEX_PROJECT_ID: "p" }, "CLOUDSDK_AUTH_ACCESS_TOKEN"],
    [{ CLAUDE_CODE_USE_MANTLE: "1" }, "CLAUDE_CODE_USE_MANTLE"],
  ])("%j is refused by name, and no other account is used", async (env, name) => {
    const run = await ask([DONE], [], env);
    expect([run.error.what, run.requests]).toEqual([expect.stringContaining(name), []]);
  });

  test("Azure takes its own header, and comes before OpenAI only by name", async () => {
    const env = { AZURE_OPENAI_ENDPOINT: `${current().model.url}/`, AZURE_OPENAI_API_KEY: REAL_KEY };
    const { requests } = await ask([DONE], ["--harness", "codex", "--model", "azure/gpt-5.5"], env);
    expect(requests).toMatchObject([{ path: "/openai/v1/responses", headers: { "api-key": REAL_KEY } }]);
  });
});

test("dropped connections and a maintenance page are waited out under a cap", async () => {
  const faults = [
    (response) => response.socket.destroy(),
    (response) => response.writeHead(200, { "content-type": "text/html" }).end("<p>Down</p>"),
  ];
  const front = createServer(async (request, response) => {
    const { url, method, headers } = request;
    const body = Buffer.concat(await request.toArray());
    const fault = !url.includes("_tokens") && faults.shift();
    if (fault) return fault(response);
    const answer = await fetch(new URL(url, current().model.url), { method, headers, body });
    response.writeHead(answer.status, { "content-type": answer.headers.get("content-type") }).end(await answer.bytes());
  }).listen(0, "127.0.0.1");
  await once(front, "listening");
  const env = { ANTHROPIC_BASE_URL: `http://127.0.0.1:${front.address().port}` };
  const run = await ask([DONE], [...SONNET, "--max-spend-usd", "0.3"], env).finally(() => front.close());
  expect([run.success, run.warnings.length, run.costUsd]).toEqual([true, 2, null]);
});
