import { table } from "../../../cli/format.ts";
import { emptyList } from "../../../cli/progress.ts";
import { callHub, listIn } from "../../../client/hub.ts";
import { clientCommand } from "../../shared/command.ts";

export default clientCommand({
  details: "An action with no policy runs if it only reads, and asks otherwise.",
  examples: ["tangle hub permissions list"],
  async run({ client }) {
    const policies = listIn(await callHub(client, "GET /v1/hub/policies"), "policies");
    if (policies.length === 0) return emptyList({ policies }, "No policies: reads run, and everything else asks");
    const rows = policies.map(({ actionPath, decision, source }) => [actionPath, decision, source]);
    return { data: { policies }, text: table(["ACTION", "DECISION", "SET BY"], rows) };
  },
});
