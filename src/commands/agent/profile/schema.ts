import { toJsonSchema } from "@valibot/to-json-schema";
import { command } from "../../../cli/command.ts";
import { AgentProfile } from "../../../formats/profile/schema.ts";

export default command({
  details:
    "For completion in an editor. Rules that JSON Schema cannot state, such as those on credentials, are checked only by `validate`.",
  output: "json",
  examples: ["tangle agent profile schema"],
  async run() {
    const schema = toJsonSchema(AgentProfile, { ignoreActions: ["check", "raw_check"] });
    return { data: { title: "AgentProfile", ...schema } };
  },
});
