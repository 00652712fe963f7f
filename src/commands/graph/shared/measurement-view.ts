import type { BatchDocument } from "../../../api/batch/result.ts";
import { oneLine } from "../../../cli/sanitise.ts";
import { batchSummary } from "../../../cli/views/batch.ts";
import type { RunView } from "../../../cli/views/run-view.ts";
import type { MeasurementEvent } from "../../../graph/measurement.ts";

export default {
  logReader: () => (logged) => {
    if (logged.event !== "played") return undefined;
    const { taskId, backendId, rep, status } = logged.data.result;
    return `${oneLine(`${taskId} on ${backendId}, rep ${rep}: ${status}`)}\n`;
  },
  report: (document, style) =>
    document.results.length > 0 ? batchSummary(document, false, style, { Batch: undefined, Apply: undefined }) : "",
} satisfies RunView<MeasurementEvent, BatchDocument>;
