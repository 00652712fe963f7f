import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { TangleError } from "../base/errors.ts";
import { VERSION } from "../base/local-engine.ts";
import { createClient } from "../client/client.ts";
import type { Target } from "../client/target.ts";
import { type Call, describeFailure, textResult } from "./tool.ts";
import { TOOLS } from "./tools.ts";

const INSTRUCTIONS = "These tools act in a sandbox, whose workspace is a copy. The user's own files do not change.";
/** For the answers to calls that came just before the end of input, as they do from a pipe. */
const LAST_ANSWERS_MS = 1000;

export interface ServeOptions extends Pick<Call, "box" | "sessionId" | "waitMs"> {
  name: string;
  target: Target;
}

/** Serves on stdin and stdout until either closes or `interrupted` aborts, and then stops what is still running. */
export async function serveMcp({ name, target, ...scope }: ServeOptions, interrupted: AbortSignal): Promise<void> {
  interrupted.throwIfAborted();
  const closing = new AbortController();
  const answering = new Set<Promise<unknown>>();
  const server = new Server({ name, version: VERSION }, { capabilities: { tools: {} }, instructions: INSTRUCTIONS });

  server.setRequestHandler(ListToolsRequestSchema, () => ({ tools: TOOLS.map(({ listing }) => listing) }));
  server.setRequestHandler(CallToolRequestSchema, ({ params }, { signal, sendNotification }) => {
    const tool = TOOLS.find(({ listing }) => listing.name === params.name);
    if (!tool) return textResult(`There is no tool ${params.name}`, true);
    const progressToken = params._meta?.progressToken;
    let reports = 0;
    const progress = (message: string): void => {
      if (progressToken === undefined) return;
      const report = { progressToken, progress: ++reports, message };
      sendNotification({ method: "notifications/progress", params: report }).catch(() => {});
    };
    const answer = tool
      .run(params.arguments ?? {}, {
        ...scope,
        client: createClient(target, { signal }),
        closing: closing.signal,
        progress,
      })
      .catch((thrown) => textResult(describeFailure(thrown), true))
      .finally(() => answering.delete(answer));
    answering.add(answer);
    return answer;
  });

  const { promise: over, resolve } = Promise.withResolvers<unknown>();
  interrupted.addEventListener("abort", resolve);
  process.stdout.on("error", resolve);
  server.onclose = () => resolve(undefined);
  process.stdin.on("end", async () => {
    await Bun.sleep(0);
    await Promise.race([Promise.all(answering), Bun.sleep(LAST_ANSWERS_MS)]);
    await Bun.sleep(0);
    process.stdout.write("", resolve);
  });
  await server.connect(new StdioServerTransport());
  await over;
  closing.abort(new TangleError("CANCELLED", "The server is ending"));
  await server.close();
}
