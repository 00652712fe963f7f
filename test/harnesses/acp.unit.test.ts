// The ACP client, against agents written on the SDK's other side.
import { expect, test } from "bun:test";
import { agent, RequestError } from "@agentclientprotocol/sdk";
import { acpReader } from "../../src/harnesses/acp/client.ts";

const says = (text) => ({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } });

/** Each handler is given a way to send updates, and the client. */
async function converse(turn, agentCapabilities, handlers) {
  const events = [];
  const toAgent = new TransformStream();
  const writer = toAgent.writable.getWriter();
  const ended = Promise.withResolvers<void>();
  function emit(more) {
    for (const event of more) {
      if (event.type === "reply") writer.write(JSON.parse(event.text));
      else events.push(event);
      if (event.type === "end") ended.resolve();
    }
  }
  const reader = acpReader({ prompt: [{ type: "text", text: "Go" }], workspace: "/w", ...turn }, emit);
  const app = agent().onRequest("initialize", () => ({
    protocolVersion: 1,
    agentCapabilities,
    authMethods: [{ id: "api-key", name: "Key" }],
  }));
  for (const [method, handle] of Object.entries({ "session/new": () => ({ sessionId: "s1" }), ...handlers }))
    app.onRequest(method, ({ client }) =>
      handle((update) => client.notify("session/update", { sessionId: "s1", update }), client),
    );
  app.connect({ readable: toAgent.readable, writable: new WritableStream({ write: (one) => emit(reader.read(one)) }) });
  await ended.promise;
  await reader.close();
  return events;
}
const END = { stopReason: "end_turn" };

test("a permission is granted, any other request is refused, and a tool is reported once it has its input", async () => {
  const events = await converse(
    {},
    {},
    {
      async "session/prompt"(update, client) {
        const options = [
          { optionId: "no", name: "No", kind: "reject_once" },
          { optionId: "yes", name: "Yes", kind: "allow_once" },
        ];
        await update({
          sessionUpdate: "tool_call",
          toolCallId: "t1",
          title: "Shell",
          status: "in_progress",
          rawInput: {},
        });
        const { outcome } = await client.request("session/request_permission", {
          sessionId: "s1",
          toolCall: { toolCallId: "t1" },
          options,
        });
        const code = await client
          .request("fs/read_text_file", { sessionId: "s1", path: "/a" })
          .catch((error) => error.code);
        await update({
          sessionUpdate: "tool_call_update",
          toolCallId: "t1",
          rawInput: { command: "ls" },
          rawOutput: "a.txt",
          status: "completed",
        });
        await update(says(`${outcome.optionId} ${code}`));
        return END;
      },
    },
  );
  expect(events).toEqual([
    { type: "session", id: "s1" },
    { type: "tool-start", id: "t1", name: "Shell", input: { command: "ls" } },
    { type: "tool-end", id: "t1", output: "a.txt", failed: false },
    { type: "text", delta: "yes -32601" },
    { type: "end" },
  ]);
});

test("a session is continued only in a way that the agent offers, and its history is no answer", async () => {
  const handlers = {
    "session/load": (update) => update(says("Earlier")).then(() => ({})),
    "session/prompt": () => END,
  };
  expect(await converse({ resume: "s1", mode: "absent" }, { loadSession: true }, handlers)).toEqual([
    { type: "session", id: "s1" },
    { type: "end" },
  ]);
  expect(await converse({ resume: "s1" }, {}, handlers)).toEqual([
    { type: "end", error: expect.stringContaining("It cannot continue a session") },
  ]);
});

test("an ordinary end is a failure when the replay has only an earlier turn's answer", async () => {
  async function load(update) {
    await update(says("Earlier"));
    await update({ ...says("Go"), sessionUpdate: "user_message_chunk" });
    return {};
  }
  const events = await converse({ replays: true }, {}, { "session/load": load, "session/prompt": () => END });
  expect(events.at(-1)).toEqual({ type: "end", error: "The agent ended its turn with no answer" });
});

test("an agent that asks for it is told to use its key, and one that stops early has failed", async () => {
  let isSignedIn = false;
  const events = await converse(
    {},
    {},
    {
      authenticate() {
        isSignedIn = true;
        return {};
      },
      "session/new": () => (isSignedIn ? { sessionId: "s1" } : Promise.reject(RequestError.authRequired())),
      "session/prompt": () => ({ stopReason: "max_tokens" }),
    },
  );
  expect(events.at(-1)).toEqual({ type: "end", error: "The agent stopped early: max_tokens" });
});
