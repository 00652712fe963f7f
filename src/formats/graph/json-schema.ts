import { type JsonSchema, toJsonSchema } from "@valibot/to-json-schema";
import { AgentProfile } from "../profile/schema.ts";
import { GraphFile } from "./schema.ts";

const SLOT: JsonSchema = { type: "string", pattern: "^\\$\\{\\s*(params|trigger)\\.[^{}]+\\}$" };

/** Describes the file as it is written, in which a slot may stand for a number, a switch or a choice. */
export function graphJsonSchema(): JsonSchema {
  const schema = toJsonSchema(GraphFile, { definitions: { AgentProfile }, ignoreActions: ["check", "raw_check"] });
  const withSlots = (_key: string, part: JsonSchema | null): unknown =>
    Array.isArray(part?.enum) || ["number", "integer", "boolean"].includes(part?.type as string)
      ? { anyOf: [part, SLOT] }
      : part;
  return { title: "Graph", ...JSON.parse(JSON.stringify(schema), withSlots) };
}
