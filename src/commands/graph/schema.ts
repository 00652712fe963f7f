import { type JsonSchema, toJsonSchema } from "@valibot/to-json-schema";
import { command } from "../../cli/command.ts";
import { GraphFile } from "../../formats/graph/schema.ts";
import { AgentProfile } from "../../formats/profile/schema.ts";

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

export default command({
  details: [
    "For completion in an editor. Rules that JSON Schema cannot state, such as that every loop has a cap, are checked by `graph show` and `graph run`.",
  ],
  output: "json",
  examples: ["tangle graph schema"],
  run: async () => ({ data: graphJsonSchema() }),
});
