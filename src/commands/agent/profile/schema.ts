import { command } from "../../../cli/command.ts";

export default command({
  details:
    "For completion in an editor. Rules that JSON Schema cannot state, such as those on credentials, are checked only by `validate`.",
  output: "json",
  examples: ["tangle agent profile schema"],
  async run() {
    const [{ toJsonSchema }, { AgentProfile }] = await Promise.all([
      import("@valibot/to-json-schema"),
      import("../../../formats/profile/schema.ts"),
    ]);
    return {
      data: { title: "AgentProfile", ...toJsonSchema(AgentProfile, { ignoreActions: ["check", "raw_check"] }) },
    };
  },
});
