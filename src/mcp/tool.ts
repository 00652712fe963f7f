import type { CallToolResult, Tool as Listing, ToolAnnotations } from "@modelcontextprotocol/sdk/types.js";
import { toJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import { validate } from "../base/validate.ts";
import { type Call, textResult } from "./call.ts";
import type { Jobs } from "./jobs.ts";

export type ToolCall = Call & { jobs: Jobs };

export interface Tool {
  listing: Listing;
  run(input: unknown, call: ToolCall): Promise<CallToolResult>;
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
  run(input: v.InferOutput<v.StrictObjectSchema<Entries, undefined>>, call: ToolCall): Promise<CallToolResult | string>;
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
