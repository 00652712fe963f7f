// llama.cpp's server on a real model. That is too small to do any work, but its streams and counts are real.
import { join } from "node:path";
import { LLAMA_BIN, LOCAL_MODEL } from "../../scripts/paths.mjs";
import { createWorld, until } from "./world.ts";

export async function freePort() {
  const probe = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response() });
  const { port } = probe;
  await probe.stop();
  return port;
}

export const answers = (url: string) =>
  fetch(url).then(
    ({ ok }) => ok,
    () => false,
  );

/** A user whose provider `llama` speaks this API. */
export async function withLlama(api: string, { contextTokens = 4096, outputTokens = 32, endless = false } = {}) {
  const world = createWorld({ env: { ANTHROPIC_API_KEY: undefined, OPENAI_API_KEY: undefined } });
  const url = `http://127.0.0.1:${await freePort()}`;
  const flags = ["--ctx-size", `${contextTokens}`, "--port", new URL(url).port, "--threads", "1", "--parallel", "1"];
  const server = world.spawn([
    join(LLAMA_BIN, "llama-server"),
    "--model",
    LOCAL_MODEL,
    ...flags,
    ...(endless ? ["--ignore-eos"] : []),
    "--jinja",
    "--metrics",
    "--temp",
    "0",
  ]);
  await until(() => answers(`${url}/health`));
  const config = {
    providers: { llama: { baseUrl: `${url}/v1`, apis: [api], defaultModel: "smol" } },
    // pi keeps a few thousand tokens of the context free, whatever its size.
    models: { "llama/smol": { contextTokens: 32_000, outputTokens } },
  };
  world.write(".tangle", { "config.json": JSON.stringify(config) });
  const box = await world.create();
  return {
    ...world,
    url,
    box,
    prompt: async (text: string, ...more: string[]) =>
      (
        await world.tangle(
          ["agent", "prompt", box, "-", "--harness", "pi", "--system-prompt", "Be brief.", "--json", ...more],
          { stdin: text },
        )
      ).json,
    /** By the server's own counters. Its input leaves out what it had cached. */
    async counted() {
      const text = await (await fetch(`${url}/metrics`)).text();
      const counter = (name: string) => Number(new RegExp(`^llamacpp:${name} (.*)`, "m").exec(text)[1]);
      return { inputTokens: counter("prompt_tokens_total"), outputTokens: counter("tokens_predicted_total") };
    },
    async [Symbol.asyncDispose]() {
      server.child.kill("SIGKILL");
      await server.finished;
      await world[Symbol.asyncDispose]();
    },
  };
}
