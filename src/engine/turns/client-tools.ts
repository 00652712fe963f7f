// Tools that a turn's client carries out: the agent calls them over MCP, and each call is an event that awaits an answer.

import type { ToolRequest } from "../../api/prompt.ts";
import { TangleError } from "../../base/errors.ts";
import type { Service } from "../gateway/gateway.ts";
import { withServer } from "../hub/turn.ts";
import type { Box } from "../sandboxes/box.ts";
import type { TurnPlan } from "./plan.ts";

const SERVER_NAME = "tangle";
const waiting = new Map<string, (text: string) => void>();

export interface ClientToolHooks {
  onToolRequest?(request: ToolRequest): void;
}

/** Says whether the agent was still waiting for it. */
export function answerToolRequest(id: string, text: string): boolean {
  waiting.get(id)?.(text);
  return waiting.delete(id);
}

export async function withClientTools<T>(
  plan: TurnPlan,
  box: Box,
  hooks: ClientToolHooks,
  work: (plan: TurnPlan) => Promise<T>,
): Promise<T> {
  const { profile, request, agent } = plan;
  if (!request.clientTools || !profile) return work(plan);
  if (!agent.harness.profile) {
    throw new TangleError("UNSUPPORTED", `${agent.harness.id} cannot be given tools`, {
      cause: "tangle cannot add an MCP server to it",
    });
  }
  const { serveMcp } = await import("../hub/endpoint.ts");
  const tools = request.clientTools.map(({ parameters, ...tool }) => ({
    ...tool,
    inputSchema: { ...parameters, type: "object" as const },
  }));
  const serve: Service = (call, stream) =>
    serveMcp(call, stream, tools, async (name, input) => {
      const id = crypto.randomUUID();
      const text = await new Promise<string>((resolve) => {
        waiting.set(id, resolve);
        stream.signal.addEventListener("abort", () => answerToolRequest(id, ""));
        hooks.onToolRequest?.({ id, name, input });
      });
      return { content: [{ type: "text", text }] };
    });
  return box.gateway.withService(serve, (token) => work(withServer(plan, box, SERVER_NAME, token)));
}
