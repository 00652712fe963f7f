import { listing } from "../../../cli/progress.ts";
import { callHub, listIn } from "../../../client/hub.ts";
import { clientCommand } from "../../shared/command.ts";

export default clientCommand({
  details: "An action with no policy runs if it only reads, and asks otherwise.",
  examples: ["tangle hub permissions list"],
  async run({ client }) {
    const policies = listIn(await callHub(client, "GET /v1/hub/policies"), "policies");
    const rows = policies.map(({ actionPath, decision, source }) => [actionPath, decision, source]);
    const hint = "No policies: reads run, and everything else asks";
    return listing({ policies }, ["ACTION", "DECISION", "SET BY"], rows, hint);
  },
});
