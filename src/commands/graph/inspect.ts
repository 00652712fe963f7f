import { TangleError } from "../../base/errors.ts";
import { command } from "../../cli/command.ts";
import { errorText } from "../../cli/errors.ts";
import { runSummary } from "../../cli/views/graph/summary.ts";
import { readPatch } from "../../client/changes.ts";
import { openRun, RUN } from "./shared/load.ts";
import { offerPage, PAGE_FLAGS } from "./shared/page.ts";

export default command({
  details: [
    "A live run is shown as far as it has got. The page adds each visit's task, result, transcript and diff.",
    "The exit code is 0 however the run ended.",
  ],
  args: { run: RUN },
  flags: PAGE_FLAGS,
  examples: ["tangle graph inspect run_5282e1c7fd97", "tangle graph inspect run_5282e1c7fd97 --open"],
  async run({ args, flags, style, ...context }) {
    const { client, report } = await openRun(context, args.run);
    await offerPage(flags, async () =>
      (await import("../../web/graph/pages.ts")).runPage(report, (id, from) => readPatch(client, { id }, from)),
    );
    const error = report.error && errorText(TangleError.fromWire(report.error), style);
    return { data: report, text: [runSummary(report, style), error].filter(Boolean).join("\n\n") };
  },
});
