import { command } from "../../cli/command.ts";

export default command({
  details: [
    "For completion in an editor. Rules that JSON Schema cannot state, such as that every loop has a cap, are checked by `graph show` and `graph run`.",
  ],
  output: "json",
  examples: ["tangle graph schema"],
  async run() {
    const { graphJsonSchema } = await import("../../formats/graph/json-schema.ts");
    return { data: graphJsonSchema() };
  },
});
