import { fields } from "../../../cli/format.ts";
import { sanitise } from "../../../cli/sanitise.ts";
import { revealJson } from "../../../cli/views/hub.ts";
import { callHub } from "../../../client/hub.ts";
import { clientCommand } from "../../shared/command.ts";

export default clientCommand({
  args: { action: { description: "The tool, as `<connection>.<tool>`" } },
  examples: ["tangle hub tools describe notes.write_file"],
  async run({ args, client, style }) {
    const data = await callHub(client, "POST /v1/hub/tools/describe", { body: { path: args.action } });
    if (!data.tool) return { data, text: revealJson(data) };
    const { path, risk, decision, description, inputSchema } = data.tool;
    const facts = {
      Action: sanitise(path ?? args.action),
      Class: sanitise(risk ?? ""),
      Decision: sanitise(decision ?? ""),
    };
    const parts = [fields(facts, style.dim), sanitise(description ?? ""), revealJson(inputSchema)];
    return { data, text: parts.filter(Boolean).join("\n\n") };
  },
});
