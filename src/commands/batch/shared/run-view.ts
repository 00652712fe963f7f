import type { BatchDocument, BatchEvent } from "../../../api/batch/result.ts";
import { oneLine } from "../../../cli/sanitise.ts";
import { batchSummary } from "../../../cli/views/batch.ts";
import { eventLine } from "../../../cli/views/batch-progress.ts";
import type { RunView } from "../../../cli/views/run-view.ts";
import { getBatch } from "../../../client/batches.ts";
import type { Client } from "../../../client/client.ts";
import { exitCodeOf } from "./result.ts";

export default {
  logReader() {
    let reps = 1;
    return (event) => {
      if (event.event === "batch.started") reps = event.data.reps;
      const line = eventLine(event, { reps });
      return line && `${oneLine(line)}\n`;
    };
  },

  fetchReport: getBatch,

  exitCode: exitCodeOf,

  report: (document, style) => batchSummary(document, false, style),
} satisfies RunView<BatchEvent, BatchDocument, Client>;
