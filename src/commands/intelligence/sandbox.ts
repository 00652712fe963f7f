import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";
import { createReport, REPORT_FLAGS } from "./shared/report.ts";

export default clientCommand({
  details: "Adds up time, cost, tool calls, failures, repeated commands and refused hosts. It starts no sandbox.",
  args: { box: BOX },
  flags: REPORT_FLAGS,
  examples: ["tangle intelligence sandbox my-box"],
  run: (input) => createReport({ type: "sandbox", id: input.args.box }, input),
});
