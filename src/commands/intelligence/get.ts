import { call } from "../../client/call.ts";
import { clientCommand } from "../shared/command.ts";
import { showReport } from "./shared/report.ts";

export default clientCommand({
  details: "A report stays as it was made, and outlives its sandbox or fleet.",
  args: { jobId: { description: "The report's id" } },
  examples: ["tangle intelligence get job_3f9a1c0b7d2e"],
  async run({ args, client, style }) {
    return showReport(await call(client, "GET /v1/intelligence/reports/{id}", { params: { id: args.jobId } }), style);
  },
});
