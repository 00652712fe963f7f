// LiteLLM's proxy words each answer itself, in the agent's API, from the scripted model's Chat Completions.
import { afterAll, beforeAll, expect, test } from "bun:test";
import { join } from "node:path";
import { CACHE } from "../../scripts/paths.mjs";
import { answers, freePort } from "../support/llama.ts";
import { shellThenSay } from "../support/scripted-model.ts";
import { createWorld, REAL_KEY, until } from "../support/world.ts";

const MASTER_KEY = "sk-dummy-litellm-4c1f09e2b7d35a86";
const world = createWorld();
let proxy: ReturnType<typeof world.spawn>;

beforeAll(async () => {
  const url = `http://127.0.0.1:${await freePort()}`;
  const litellm_params = { model: "hosted_vllm/scripted", api_base: `${world.model.url}/v1`, api_key: REAL_KEY };
  const settings = {
    model_list: [{ model_name: "*", litellm_params }],
    litellm_settings: { drop_params: true },
    router_settings: { num_retries: 0, disable_cooldowns: true },
    general_settings: { master_key: MASTER_KEY },
  };
  world.write(".", { "litellm.yaml": JSON.stringify(settings) });
  const flags = ["--config", "litellm.yaml", "--host", "127.0.0.1", "--port", new URL(url).port];
  proxy = world.spawn([join(CACHE, "litellm/bin/litellm"), ...flags], {
    env: { LITELLM_LOCAL_MODEL_COST_MAP: "True" },
  });
  await until(() => answers(`${url}/health/liveliness`));
  const provider = (api: string) => [api, { baseUrl: `${url}/v1`, apis: [api], apiKeyEnv: "PROXY_KEY" }];
  const providers = Object.fromEntries(["chat", "messages"].map(provider));
  world.write(".tangle", { "config.json": JSON.stringify({ providers }) });
  world.env.PROXY_KEY = MASTER_KEY;
});
afterAll(async () => {
  proxy.child.kill("SIGKILL");
  await world[Symbol.asyncDispose]();
});

const prompt = async (harness: string, api: string) =>
  (
    await world.tangle([
      "agent",
      "prompt",
      "Work",
      "--from",
      await world.repo(),
      "--harness",
      harness,
      "--model",
      `${api}/m`,
      "--json",
    ])
  ).json;

test.each([
  ["pi", "chat"],
  ["claude-code", "messages"],
  ["opencode", "chat"],
])("%s calls a tool over %s, and our count is what was served", async (harness, api) => {
  world.model.setScript(shellThenSay(["touch made"], "Done."));
  const before = world.model.served.totalTokens;
  expect(await prompt(harness, api)).toMatchObject({
    response: "Done.",
    changes: { files: [{ path: "made" }] },
    usage: { totalTokens: world.model.served.totalTokens - before },
  });
});

test("a passing failure is ridden out, and a lack of credit is not", async () => {
  const replies = [{ status: 503 }, { status: 429 }];
  world.model.setScript(() => replies.shift() ?? { text: "Done." });
  expect((await prompt("pi", "chat")).response).toBe("Done.");
  world.model.setScript(() => ({
    status: 429,
    body: { error: { message: "insufficient_quota", code: "insufficient_quota" } },
  }));
  expect((await prompt("pi", "chat")).errorCode).toBe("PROVIDER_BILLING");
});
