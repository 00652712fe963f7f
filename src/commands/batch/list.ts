import { emptyList } from "../../cli/progress.ts";
import { batchTable } from "../../cli/views/batch.ts";
import { call } from "../../client/call.ts";
import { clientCommand } from "../shared/command.ts";

export default clientCommand({
  details: "`--json` prints an array.",
  examples: ["tangle batch list"],
  async run({ client }) {
    const { batches } = await call(client, "GET /v1/batches");
    if (batches.length > 0) return { data: batches, text: batchTable(batches) };
    return emptyList(batches, "No batches. To start one, see: tangle batch run --help");
  },
});
