import { command } from "../../../cli/command.ts";
import { table } from "../../../cli/format.ts";
import { emptyList } from "../../../cli/progress.ts";
import { connect } from "../../../client/client.ts";
import { callHub, listIn } from "../../../client/hub.ts";

export default command({
  details: ["An action with no policy runs if it only reads, and asks otherwise."],
  examples: ["tangle hub permissions list"],
  async run(context) {
    const policies = listIn(await callHub(connect(context), "GET /v1/hub/policies"), "policies");
    if (policies.length === 0) return emptyList({ policies }, "No policies: reads run, and everything else asks");
    const rows = policies.map(({ actionPath, decision, source }) => [actionPath, decision, source]);
    return { data: { policies }, text: table(["ACTION", "DECISION", "SET BY"], rows) };
  },
});
