import { expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { BUILD_HEADER, CALLER_HEADER } from "../../src/base/local-engine.ts";
import { createClient } from "../../src/client/client.ts";
import { createSandbox, getSandbox } from "../../src/client/sandboxes.ts";
import { chooseTarget } from "../../src/client/target.ts";
import { refusal, sse, useFakes } from "./fake-server.ts";

const fakes = useFakes();
const NOW = { "retry-after": "0" };
const BOX = { id: "sbx_1", name: "one", status: "running" };
const remoteClient = (baseUrl, env = {}) =>
  createClient(chooseTarget({ baseUrl }, { TANGLE_HOME: fakes.folder(), ...env }));
const failureOf = (promise) => promise.catch((error) => error.toWire());

test("only naming a host makes a command remote", () => {
  const env = { TANGLE_HOME: "/h", TANGLE_API_KEY: "dummy" };
  expect(chooseTarget({ apiKey: "dummy" }, env).kind).toBe("local");
  expect(chooseTarget({}, { ...env, SANDBOX_BASE_URL: "http://a.test/v1/" }).baseUrl).toBe("http://a.test");
  expect(chooseTarget({ local: true, baseUrl: "http://a.test" }, env).kind).toBe("local");
  expect(() => chooseTarget({}, { TANGLE_BASE_URL: "a.test:80" })).toThrow("TANGLE_BASE_URL");
});

test("a remote host gets the key from its file, and none of the caller's environment", async () => {
  const { baseUrl, requests } = fakes.remote(() => Response.json(BOX));
  const keyFile = join(fakes.folder(), "key");
  writeFileSync(keyFile, "from-file\n");
  await getSandbox(remoteClient(baseUrl, { TANGLE_API_KEY_FILE: keyFile, TANGLE_API_KEY: "from-env" }), "sbx_1");
  expect(requests[0].headers.authorization).toBe("Bearer from-file");
  expect(requests[0].headers).not.toContainAnyKeys([CALLER_HEADER, BUILD_HEADER]);
});

test.each([
  ["GET", 503, NOW, 4],
  ["DELETE", 429, NOW, 4],
  ["GET", 429, {}, 1],
  ["GET", 500, NOW, 1],
  ["POST", 503, NOW, 1],
])("%s answered %i with %j is sent %i times", async (method, status, headers, times) => {
  const { baseUrl, requests } = fakes.remote(() => refusal(status, "NO", headers));
  expect(await failureOf(remoteClient(baseUrl).send(method, "/v1/x"))).toMatchObject({ code: "NO", status });
  expect(requests).toHaveLength(times);
});

test("a create waits out a lack of capacity under one idempotency key", async () => {
  const { baseUrl, requests } = fakes.remote((_, count) =>
    count < 7 ? refusal(503, "CAPACITY_EXHAUSTED", NOW) : Response.json(BOX, { status: 201 }),
  );
  expect(await createSandbox(remoteClient(baseUrl), {})).toEqual(BOX);
  expect([...new Set(requests.map(({ headers }) => headers["idempotency-key"]))]).toEqual([expect.any(String)]);
});

test.each([
  ['{"error": "Bad key", "code": "KEY"}', { code: "KEY", message: "Bad key" }],
  ['{"error": "Bad key"}', { code: "UNAUTHORIZED", message: "Bad key" }],
  [
    '{"error": "unauthorized", "message": "Revoked", "nextStep": "Make one"}',
    { message: "Revoked", nextStep: "Make one" },
  ],
  ['{"error": {"message": "No", "details": [{"path": "name", "message": "too long"}]}}', { cause: "name: too long" }],
  ["<html>", { code: "UNAUTHORIZED" }],
])("the error body %s is understood", async (body, expected) => {
  const { baseUrl } = fakes.remote(() => new Response(body, { status: 401, headers: { "x-request-id": "r" } }));
  expect(await failureOf(remoteClient(baseUrl).send("GET", "/v1/x"))).toMatchObject({ ...expected, requestId: "r" });
});

test("a remote name is found through the list", async () => {
  const { baseUrl } = fakes.remote(({ route, searchParams }) => {
    const first = searchParams.get("offset") === "0";
    const sandboxes = first ? [{ id: "sbx_0", name: "zero" }] : [BOX];
    if (route === "GET /v1/sandboxes") return Response.json({ sandboxes, listingComplete: !first });
  });
  expect(await getSandbox(remoteClient(baseUrl), "one")).toEqual(BOX);
});

test("the local engine gets the configured keys only, and a request it stepped down from is sent again", async () => {
  const { home, requests } = fakes.engine((_, count) =>
    count === 1
      ? refusal(409, "ENGINE_REPLACED")
      : sse([": beat\n\n", ["progress", { message: "m" }], ["sandbox", BOX]]),
  );
  writeFileSync(join(home, "config.json"), '{"providers": {"mine": {"apiKeyEnv": "MY_KEY"}}}');
  const client = createClient(chooseTarget({}, { TANGLE_HOME: home, MY_KEY: "dummy", OTHER_SECRET: "dummy" }));
  expect(await createSandbox(client, {})).toEqual(BOX);
  expect(JSON.parse(atob(requests[1].headers[CALLER_HEADER]))).toEqual({ MY_KEY: "dummy" });
});
