import { command } from "../../cli/command.ts";
import { emptyList } from "../../cli/progress.ts";
import { batchTable } from "../../cli/views/batch.ts";
import { call } from "../../client/call.ts";
import { connect } from "../../client/client.ts";

export default command({
  details: ["`--json` prints an array."],
  examples: ["tangle batch list"],
  async run(context) {
    const { batches } = await call(connect(context), "GET /v1/batches");
    if (batches.length > 0) return { data: batches, text: batchTable(batches) };
    return emptyList(batches, "No batches. To start one, see: tangle batch run --help");
  },
});
