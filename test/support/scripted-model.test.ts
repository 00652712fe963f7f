import { afterEach, describe, expect, test } from "bun:test";
import { usageOf } from "../../src/api/usage.ts";
import { type ScriptedModel, startScriptedModel, USAGE_PER_ANSWER } from "./scripted-model.ts";

const history = [{ role: "user", content: "Hello" }];
const CALLS = {
  "/v1/messages?beta=true": { messages: history },
  "/v1/chat/completions": { messages: history, stream_options: { include_usage: true } },
  "/v1/responses": { input: history },
};

let model: ScriptedModel;
afterEach(() => model.stop());

function call(path, fields = {}, init = {}) {
  const body = JSON.stringify({ model: "m", ...CALLS[path], ...fields });
  return fetch(model.url + path, { method: "POST", body, ...init });
}

describe.each(Object.keys(CALLS))("the scripted model on %s", (path) => {
  test("answers from the script, streamed or whole, and counts both", async () => {
    model = startScriptedModel({ script: ({ prompt }) => ({ text: `${prompt}, you` }) });
    expect(await (await call(path)).text()).toContain('"Hello, you"');
    expect(await (await call(path, { stream: true })).text()).toContain('"Hell"');
    expect(model.served.totalTokens).toBe(2 * USAGE_PER_ANSWER.totalTokens);
  });

  test("refuses a wrong key", async () => {
    model = startScriptedModel({ key: "right" });
    expect((await call(path, {}, { headers: { authorization: "Bearer wrong" } })).status).toBe(401);
    expect(model.served).toEqual(usageOf());
    expect((await call(path, {}, { headers: { "x-api-key": "right" } })).status).toBe(200);
  });

  test("drops the connection after the text of a cut stream", async () => {
    model = startScriptedModel({ script: () => ({ cut: true, text: "a~b" }) });
    const response = await call(path, { stream: true });
    let received = "";
    const readAll = async () => {
      for await (const chunk of response.body) received += Buffer.from(chunk);
    };
    expect(await readAll().catch(() => "dropped")).toBe("dropped");
    expect(received).toContain('"~"');
  });

  test("hangs until the client gives up", async () => {
    model = startScriptedModel({ script: () => ({ hang: true }) });
    const outcome = await call(path, { stream: true }, { signal: AbortSignal.timeout(100) }).catch(({ name }) => name);
    expect(outcome).toBe("TimeoutError");
  });
});

test("a Chat Completions stream has no usage unless asked", async () => {
  model = startScriptedModel();
  const response = await call("/v1/chat/completions", { stream: true, stream_options: undefined });
  expect(await response.text()).not.toContain("prompt_tokens");
  expect(model.served).toEqual(usageOf());
});
