// One prompt over the Agent Client Protocol, v1.
import type { AnyMessage, ClientContext, ContentBlock, McpServer, NewSessionResponse } from "@agentclientprotocol/sdk";
import { messageOf } from "../../base/errors.ts";
import { type Fields, fieldsOf } from "../../base/fields.ts";
import { tryRead } from "../../base/try-read.ts";
import { failure, sessionEvents } from "../events.ts";
import { textOf } from "../fields.ts";
import type { AgentEvent, TurnReader, TurnSetup } from "../harness.ts";
import { updateReader } from "./updates.ts";

export interface AcpTurn {
  prompt: ContentBlock[];
  images?: TurnSetup["images"];
  workspace: string;
  resume?: string;
  mcpServers?: McpServer[];
  /** The agent's mode for running with nobody there. */
  mode?: string;
  /** Values for the session's own options, by id. */
  options?: Record<string, string>;
  /** Its history is read again at the end, and the answer taken from that. */
  replays?: boolean;
  /** Matches what it says itself as if the model had. */
  notice?: RegExp;
}

const AUTHENTICATION_REQUIRED = -32000;
/** Some agents are still replaying a history after they have answered `session/load`. */
const REPLAY_QUIET_MS = 200;

const rpcLine = (message: object): string => `${JSON.stringify(message)}\n`;

function reasonOf(thrown: unknown): string {
  const { details, message } = fieldsOf(fieldsOf(thrown).data);
  return textOf(details) || textOf(message) || messageOf(thrown);
}

export function acpReader(turn: AcpTurn, emit: (events: AgentEvent[]) => void): TurnReader {
  const images = (turn.images ?? []).map(
    ({ mediaType, data }) => ({ type: "image", mimeType: mediaType, data }) as const,
  );
  const prompt: ContentBlock[] = [...turn.prompt, ...images];
  const { workspace, resume, mcpServers = [], mode, options = {}, replays } = turn;
  let incoming!: ReadableStreamDefaultController<AnyMessage>;
  const readable = new ReadableStream<AnyMessage>({
    start(controller) {
      incoming = controller;
    },
  });
  const writable = new WritableStream<AnyMessage>({ write: (one) => emit([{ type: "reply", text: rpcLine(one) }]) });
  const readUpdate = updateReader(turn.notice);
  let onUpdate: (update: Fields) => AgentEvent[] = () => [];
  let sessionId = resume ?? "";
  let heardAt = 0;
  let hasExited = false;

  /** Gives the ids of the modes that the session has. */
  async function openSession(agent: ClientContext): Promise<string[]> {
    // It is offered no files and no terminal, so it uses its own.
    const hello = await agent.request("initialize", { protocolVersion: 1, clientCapabilities: {} });
    const { loadSession, sessionCapabilities, mcpCapabilities, promptCapabilities } = hello.agentCapabilities ?? {};
    if (images.length > 0 && !promptCapabilities?.image) throw new Error("It cannot be given images");
    const unusable = mcpServers.find((server) => "type" in server && !fieldsOf(mcpCapabilities)[server.type]);
    if (unusable)
      emit([{ type: "warning", message: `The agent may not reach the MCP server ${unusable.name} over HTTP` }]);
    const place = { cwd: workspace, mcpServers };
    async function open(): Promise<Pick<NewSessionResponse, "modes"> | null> {
      if (!resume) {
        const made: NewSessionResponse = await agent.request("session/new", place);
        sessionId = made.sessionId;
        return made;
      }
      if (sessionCapabilities?.resume) return agent.request("session/resume", { ...place, sessionId });
      if (!loadSession) throw new Error("It cannot continue a session, so leave out --continue and --session");
      const loaded = await agent.request("session/load", { ...place, sessionId });
      for (heardAt = Date.now(); Date.now() - heardAt < REPLAY_QUIET_MS; ) await Bun.sleep(REPLAY_QUIET_MS / 4);
      return loaded;
    }
    const opened = await open().catch(async (thrown) => {
      const methodId = hello.authMethods?.find(({ id }) => /api.?key|gateway|openai$/i.test(id))?.id;
      if (fieldsOf(thrown).code !== AUTHENTICATION_REQUIRED || !methodId) throw thrown;
      await agent.request("authenticate", { methodId });
      return open();
    });
    emit(sessionEvents(sessionId));
    return opened?.modes?.availableModes.map(({ id }) => id) ?? [];
  }

  /** Shows whether the history ends in a message, and which. */
  async function answerByReplay(agent: ClientContext): Promise<AgentEvent> {
    let answer = "";
    onUpdate = ({ sessionUpdate, content }) => {
      if (sessionUpdate === "agent_message_chunk") answer = textOf(fieldsOf(content).text);
      else if (sessionUpdate === "user_message_chunk" || sessionUpdate === "tool_call") answer = "";
      return [];
    };
    await agent.request("session/load", { cwd: workspace, mcpServers, sessionId });
    return answer ? { type: "end", answer } : failure("The agent ended its turn with no answer");
  }

  async function converse(agent: ClientContext): Promise<AgentEvent> {
    const modes = await openSession(agent);
    if (mode && modes.includes(mode)) await agent.request("session/set_mode", { sessionId, modeId: mode });
    for (const [configId, value] of Object.entries(options))
      await agent.request("session/set_config_option", { sessionId, configId, value });
    onUpdate = readUpdate;
    const { stopReason } = await agent.request("session/prompt", { sessionId, prompt });
    if (stopReason !== "end_turn") return failure(`The agent stopped early: ${stopReason}`);
    return replays ? answerByReplay(agent) : { type: "end" };
  }

  const over = import("@agentclientprotocol/sdk")
    .then(({ client }) =>
      client({ name: "tangle" })
        // The sandbox is the boundary, so every permission is granted.
        .onRequest("session/request_permission", ({ params }) => {
          const [allow] = ["allow_once", "allow_always"].flatMap((kind) =>
            params.options.filter((one) => one.kind === kind),
          );
          return { outcome: allow ? { outcome: "selected", optionId: allow.optionId } : { outcome: "cancelled" } };
        })
        .connectWith({ readable, writable }, converse),
    )
    .then(
      (verdict) => emit([verdict]),
      // A request that the agent's exit cut off is no verdict of its own.
      (thrown) => emit(hasExited && fieldsOf(thrown).code === undefined ? [] : [failure(reasonOf(thrown))]),
    );

  return {
    interruption: () => rpcLine({ jsonrpc: "2.0", method: "session/cancel", params: { sessionId } }),
    read(message) {
      const { method, params, jsonrpc } = fieldsOf(message);
      heardAt = Date.now();
      // Read here, so that each is seen before the answer that follows it, and none is dropped for an unknown field.
      if (method === "session/update") return onUpdate(fieldsOf(fieldsOf(params).update));
      if (jsonrpc) tryRead(() => incoming.enqueue(message as AnyMessage));
      return [];
    },
    close() {
      hasExited = true;
      // After the answers that have come are dealt with.
      setImmediate(() => tryRead(() => incoming.close()));
      return over;
    },
  };
}
