import { command } from "../../../cli/command.ts";
import { fields } from "../../../cli/format.ts";
import { sanitise } from "../../../cli/sanitise.ts";
import { STDOUT, styleFor } from "../../../cli/terminal.ts";
import { revealJson } from "../../../cli/views/hub.ts";
import { connect } from "../../../client/client.ts";
import { callHub } from "../../../client/hub.ts";

export default command({
  args: { action: { description: "The tool, as `<connection>.<tool>`" } },
  examples: ["tangle hub tools describe notes.write_file"],
  async run({ args, ...context }) {
    const data = await callHub(connect(context), "POST /v1/hub/tools/describe", { body: { path: args.action } });
    if (!data.tool) return { data, text: revealJson(data) };
    const { path, risk, decision, description, inputSchema } = data.tool;
    const facts = {
      Action: sanitise(path ?? args.action),
      Class: sanitise(risk ?? ""),
      Decision: sanitise(decision ?? ""),
    };
    const parts = [fields(facts, styleFor(STDOUT).dim), sanitise(description ?? ""), revealJson(inputSchema)];
    return { data, text: parts.filter(Boolean).join("\n\n") };
  },
});
