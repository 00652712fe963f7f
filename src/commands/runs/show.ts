import { paragraphs } from "../../cli/format.ts";
import { STDOUT, terminalWidth } from "../../cli/terminal.ts";
import { stepTable } from "../../cli/views/steps.ts";
import { call } from "../../client/call.ts";
import { clientCommand } from "../shared/command.ts";
import { chooseResult, RESULT_FLAG, RUN_ARGUMENT } from "../shared/run.ts";
import { shownRun } from "./shared/views.ts";

export default clientCommand({
  details:
    "`--json` prints the run with its `results` and `steps`, and in `report` what the command that started it prints. Each result of a batch or a fleet has steps of its own.",
  args: { run: RUN_ARGUMENT },
  flags: { result: { ...RESULT_FLAG, description: "Whose steps to list, where the run has several results" } },
  examples: ["tangle runs show", "tangle runs show 4f9a --json", "tangle runs show nightly --result fix-login/codex"],
  async run({ args, flags, client, globals, style }) {
    const { data: run, text } = await shownRun(client, args.run);
    const result = flags.result && chooseResult(run, flags.result, "runs show", globals.json).name;
    const { steps } = await call(client, "GET /v1/runs/{id}/steps", { params: { id: run.id }, query: { result } });
    const table = steps.length > 0 && stepTable(steps, style, terminalWidth(STDOUT));
    return { data: { ...run, steps }, text: paragraphs([text, table]) };
  },
});
