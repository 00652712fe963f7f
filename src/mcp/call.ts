import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import { TangleError } from "../base/errors.ts";
import type { Client } from "../client/client.ts";

/** What one call of a tool works with. */
export interface Call {
  /** Aborted when the MCP client cancels the call or goes. */
  client: Client;
  signal: AbortSignal;
  box: string;
  sessionId: string;
  /** How long a call waits before it answers with a handle. */
  waitMs: number;
  progress(message: string): void;
}

export const textResult = (text: string, isError = false): CallToolResult => ({
  content: [{ type: "text", text }],
  isError,
});

export function describeFailure(thrown: unknown): string {
  const { summary, advice } = TangleError.from(thrown);
  // Here that limit is an argument, not a flag.
  return [summary, advice.nextStep?.replace("--timeout", "timeoutMs"), advice.fix].filter(Boolean).join("\n");
}
