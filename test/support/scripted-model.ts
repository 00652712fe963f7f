// A model provider that answers from a script, so that real agents can be tested with no key and no network.

import { addUsage, type Usage, usageOf } from "../../src/api/usage.ts";
import type { ModelApi } from "../../src/base/names.ts";
import { chat } from "./scripted-model/chat.ts";
import { type Answer, type Dialect, type Json, namedFrame } from "./scripted-model/dialect.ts";
import { gemini } from "./scripted-model/gemini.ts";
import { messages } from "./scripted-model/messages.ts";
import { responses } from "./scripted-model/responses.ts";
import { type Reply, type Script, shellCall, type Turn, turnOf } from "./scripted-model/script.ts";

export { type Reply, type Script, shellThenSay, type Turn } from "./scripted-model/script.ts";

export interface RecordedRequest {
  api: ModelApi;
  /** With its query. */
  path: string;
  headers: Record<string, string>;
  body: Json;
  raw: string;
}

/** What each answer reports, unless its reply has a `usage`, which replaces all of it. */
export const USAGE_PER_ANSWER = usageOf({ inputTokens: 110, outputTokens: 23, cacheReadInputTokens: 47 });

const DIALECTS: Record<ModelApi, Dialect> = { messages, chat, responses, gemini };
const ROUTE = /\/(messages|chat|responses)(?:\/completions)?(\/count_tokens|\/input_tokens)?$/;
const GEMINI_ROUTE = /\/models\/([^/]+):(streamG|g)enerateContent$/;
const UNFINISHED_TEXT = "This answer never gets to its end.";

function answerOf(reply: Reply, { model, tools }: Turn): Answer {
  const id = crypto.randomUUID().replaceAll("-", "").slice(0, 24);
  const answer = { id, model, usage: reply.usage ? usageOf(reply.usage) : USAGE_PER_ANSWER };
  const text = "text" in reply ? reply.text : undefined;
  if ("shell" in reply) return { ...answer, text, call: { id: `call_${id}`, ...shellCall(tools, reply.shell) } };
  if ("tool" in reply) return { ...answer, text, call: { id: `call_${id}`, name: reply.tool, input: reply.input } };
  return { ...answer, text: text ?? UNFINISHED_TEXT };
}

/** The frames up to the last piece of text, without any that would close the answer. */
function unfinished(frames: string[]): string[] {
  return frames.slice(0, frames.findLastIndex((frame) => /text.delta|"delta":\{"content"/.test(frame)) + 1);
}

const disconnection = ({ signal }: Request) =>
  new Promise<void>((resolve) => (signal.aborted ? resolve() : signal.addEventListener("abort", () => resolve())));

/** Sends each chunk by itself, then waits for `finish`; if that throws, the connection is dropped. */
function streamed(chunks: string[], contentType: string, finish?: () => Promise<void>): Response {
  async function* body() {
    yield* chunks;
    await finish?.();
  }
  return new Response(body() as never, { headers: { "content-type": contentType } });
}

async function dropConnection(): Promise<never> {
  // What was sent must reach the client first.
  await Bun.sleep(50);
  throw undefined;
}

export function startScriptedModel({
  script = () => ({ text: "Done." }),
  key,
}: {
  script?: Script;
  key?: string;
} = {}) {
  const requests: RecordedRequest[] = [];
  const served = usageOf();
  const count = (usage: Usage = usageOf()) => Object.assign(served, addUsage(served, usage));

  async function respond(request: Request, api: ModelApi, body: Json): Promise<Response> {
    const dialect = DIALECTS[api];
    const turn = turnOf(api, body.model, dialect.parse(body));
    const reply = await script(turn);
    if (reply.delayMs) await Bun.sleep(reply.delayMs);
    if ("status" in reply) {
      const { status, headers, body = dialect.error(status, `Scripted error ${status}`) } = reply;
      return typeof body === "string"
        ? new Response(body, { status, headers })
        : Response.json(body, { status, headers });
    }
    if ("errorEvent" in reply) {
      const { frames } = dialect.stream(answerOf(reply, turn), body);
      const opening = reply.text ? unfinished(frames) : api === "gemini" ? [] : frames.slice(0, 1);
      const error = { type: reply.errorEvent, code: reply.errorEvent, message: `Scripted ${reply.errorEvent}` };
      const event =
        api === "responses"
          ? { type: "response.failed", response: { status: "failed", error } }
          : { type: "error", error };
      count(dialect.openingUsage?.(answerOf(reply, turn).usage));
      return streamed([...opening, namedFrame(event)], "text/event-stream");
    }
    if ("hang" in reply && !(reply.text && body.stream)) return disconnection(request).then(() => new Response());

    const answer = answerOf(reply, turn);
    if (!body.stream) {
      const json = JSON.stringify(dialect.whole(answer));
      if ("cut" in reply) return streamed([json.slice(0, json.length / 2)], "application/json", dropConnection);
      count(answer.usage);
      return new Response(json, { headers: { "content-type": "application/json" } });
    }
    const { frames, usage } = dialect.stream(answer, body);
    if ("cut" in reply || "hang" in reply) {
      count(dialect.openingUsage?.(answer.usage));
      return streamed(
        unfinished(frames),
        "text/event-stream",
        "cut" in reply ? dropConnection : () => disconnection(request),
      );
    }
    count(usage);
    return streamed(frames, "text/event-stream");
  }

  async function handle(request: Request): Promise<Response> {
    const { pathname, search } = new URL(request.url);
    const [, model, streaming] = GEMINI_ROUTE.exec(pathname) ?? [];
    const route = request.method === "POST" ? (model ? ["", "gemini"] : ROUTE.exec(pathname)) : null;
    if (!route) return Response.json(chat.error(404, `No route ${request.method} ${pathname}`), { status: 404 });
    const api = route[1] as ModelApi;
    const refuse = (status: number, message: string) => Response.json(DIALECTS[api].error(status, message), { status });
    const headers = request.headers.toJSON() as Record<string, string>;
    const raw = await request.text();
    try {
      const body = { ...(model && { model, stream: streaming !== "g" }), ...JSON.parse(raw) };
      requests.push({ api, path: pathname + search, headers, body, raw });
      const offeredKey =
        headers["x-api-key"] ??
        headers["x-goog-api-key"] ??
        headers["api-key"] ??
        headers.authorization?.replace(/^Bearer /, "");
      if (key !== undefined && offeredKey !== key) return refuse(401, "Invalid API key");
      if (route[2])
        return Response.json({ input_tokens: USAGE_PER_ANSWER.totalTokens - USAGE_PER_ANSWER.outputTokens });
      return await respond(request, api, body);
    } catch (error) {
      // Agents retry a 500 for minutes; a 400 shows a faulty script or request at once.
      return refuse(400, `The scripted model could not answer: ${error}`);
    }
  }

  const server = Bun.serve({ hostname: "127.0.0.1", port: 0, idleTimeout: 0, fetch: handle });
  return {
    /** The origin, with no `/v1`. */
    url: server.url.origin,
    requests,
    /** The running total of the usage reported. It is updated in place. */
    served,
    setScript(next: Script) {
      script = next;
    },
    stop: () => server.stop(true),
  };
}

export type ScriptedModel = ReturnType<typeof startScriptedModel>;
