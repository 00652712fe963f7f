import { clientCommand } from "../shared/command.ts";
import { createReport, REPORT_FLAGS } from "./shared/report.ts";

export default clientCommand({
  details: "The same figures as for a sandbox, over all the machines that the fleet still has.",
  args: { fleetId: { description: "The fleet's id" } },
  flags: REPORT_FLAGS,
  examples: ["tangle intelligence fleet ci"],
  run: (input) => createReport({ type: "fleet", id: input.args.fleetId }, input),
});
