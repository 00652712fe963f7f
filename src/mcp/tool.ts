import type { CallToolResult, Tool as Listing, ToolAnnotations } from "@modelcontextprotocol/sdk/types.js";
import { toJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import { TangleError } from "../base/errors.ts";
import { validate } from "../base/validate.ts";
import type { Client } from "../client/client.ts";

/** What one call of a tool works with. */
export interface Call {
  /** Aborted when the MCP client cancels the call or goes. */
  client: Client;
  /** Aborted only when the server ends. */
  closing: AbortSignal;
  box: string;
  sessionId: string;
  /** How long a call waits before it answers with a handle. */
  waitMs: number;
  progress(message: string): void;
}

export function textResult(text: string, isError = false): CallToolResult {
  return { content: [{ type: "text", text }], isError };
}

export function describeFailure(thrown: unknown): string {
  const { summary, advice } = TangleError.from(thrown);
  // Here that limit is an argument, not a flag.
  return [summary, advice.nextStep?.replace("--timeout", "timeoutMs"), advice.fix].filter(Boolean).join("\n");
}

export interface Tool {
  listing: Listing;
  run(input: unknown, call: Call): Promise<CallToolResult>;
}

export const READS: ToolAnnotations = { readOnlyHint: true, destructiveHint: false, openWorldHint: false };
export const OVERWRITES: ToolAnnotations = { readOnlyHint: false, destructiveHint: true, openWorldHint: false };
export const RUNS_ANYTHING: ToolAnnotations = { readOnlyHint: false, destructiveHint: true, openWorldHint: true };

export const described = <Schema extends v.GenericSchema>(schema: Schema, description: string): Schema =>
  v.pipe(schema, v.description(description)) as unknown as Schema;

export function tool<Entries extends v.ObjectEntries>({
  input,
  run,
  ...listing
}: Pick<Listing, "name" | "title" | "description" | "annotations"> & {
  input: Entries;
  run(input: v.InferOutput<v.StrictObjectSchema<Entries, undefined>>, call: Call): Promise<CallToolResult | string>;
}): Tool {
  const schema = v.strictObject(input);
  const { $schema, ...inputSchema } = toJsonSchema(schema);
  return {
    listing: { ...listing, inputSchema: inputSchema as Listing["inputSchema"] },
    async run(given, call) {
      const result = await run(validate(schema, given, "VALIDATION_ERROR", "The arguments are not valid"), call);
      return typeof result === "string" ? textResult(result) : result;
    },
  };
}
