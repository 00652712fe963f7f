#!/usr/bin/env node
// Stands in for amp or prime-agent, by the name it is run under. It takes only their documented flags.
const { readFileSync } = process.getBuiltinModule("node:fs");
const { parseArgs } = process.getBuiltinModule("node:util");
const { ok, equal, deepEqual } = process.getBuiltinModule("node:assert");

const read = (path) => readFileSync(path, "utf8");
const print = (...lines) => console.log(lines.map((line) => JSON.stringify(line)).join("\n"));
const flags = (strings, booleans) =>
  parseArgs({
    allowPositionals: true,
    options: Object.fromEntries([
      ...strings.map((name) => [name, { type: "string", ...(name === "model" && { short: "m" }) }]),
      ...booleans.map((name) => [name, { type: "boolean", ...(name === "execute" && { short: "x" }) }]),
    ]),
  });

async function ask(baseUrl, key, model, system, prompt) {
  const messages = [...(system ? [{ role: "system", content: system }] : []), { role: "user", content: prompt }];
  const headers = { authorization: `Bearer ${key}` };
  const response = await fetch(`${baseUrl}/chat/completions`, {
    method: "POST",
    headers,
    body: JSON.stringify({ model, messages }),
  });
  return (await response.json()).choices[0].message.content;
}

const answer = (text, resumed) => (resumed ? `${text} (${resumed})` : text);

function amp() {
  const { values, positionals } = flags(["settings-file"], ["execute", "stream-json", "no-archive-after-execute"]);
  ok(
    values.execute &&
      values["no-archive-after-execute"] &&
      values["stream-json"] &&
      JSON.parse(read(values["settings-file"]))["amp.dangerouslyAllowAll"],
  );
  if (positionals.length > 0) deepEqual(positionals.slice(0, -1), ["threads", "continue"]);
  const prompt = read(0);
  print({ type: "system", subtype: "init", session_id: "s1" });
  const error = process.env.AMP_API_KEY === "dummy-amp-key" ? prompt === "Fail" && "It broke" : "401 Unauthorized";
  if (error) return print({ type: "result", subtype: "error_during_execution", is_error: true, error });
  const usage = { input_tokens: 10, output_tokens: 2 };
  const text = answer("Done.", positionals[2]);
  print(
    { type: "assistant", message: { content: [{ type: "tool_use", id: "t1", name: "Bash", input: {} }], usage } },
    { type: "user", message: { content: [{ type: "tool_result", tool_use_id: "t1", content: "a.txt" }] } },
    { type: "assistant", message: { content: [{ type: "text", text }], usage } },
    {
      type: "result",
      subtype: "success",
      is_error: false,
      result: text,
      usage: { input_tokens: 20, output_tokens: 4 },
    },
  );
}

async function prime() {
  const { values, positionals } = flags(["mode", "model", "resume", "system-prompt"], ["offline"]);
  deepEqual([values.mode, values.offline, positionals.length], ["json", true, 1]);
  ok(!positionals[0].startsWith("@"));
  const [name, model] = values.model.split("/");
  const { baseUrl, api, apiKey } = JSON.parse(read(`${process.env.PRIME_AGENT_CODING_AGENT_DIR}/models.json`))
    .providers[name];
  equal(api, "openai-completions");
  const end = (message) =>
    print({ type: "message_end", message: { role: "assistant", ...message } }, { type: "agent_end" });
  print({ type: "session", id: "s1" });
  if (positionals[0] === "Fail") return end({ stopReason: "error", errorMessage: "It broke" });
  const system = values["system-prompt"] && read(values["system-prompt"]);
  const delta = answer(await ask(baseUrl, apiKey, model, system, positionals[0]), values.resume);
  print(
    { type: "tool_execution_start", toolCallId: "t1", toolName: "ipython", args: {} },
    { type: "tool_execution_end", toolCallId: "t1", result: { content: [{ text: "a.txt" }] } },
    { type: "message_update", assistantMessageEvent: { type: "text_delta", delta } },
  );
  end({ stopReason: "stop" });
}

({ amp, "prime-agent": prime })[process.argv[1].split("/").at(-1)]();
