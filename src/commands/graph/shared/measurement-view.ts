// Showing a measurement. A replay's run is deleted once it is graded, so reports read what was kept of it in files.

import { join } from "node:path";
import type { BatchDocument } from "../../../api/batch/result.ts";
import type { GraphReport, TranscriptLine } from "../../../api/graph/report.ts";
import type { Part, TurnEvent } from "../../../api/prompt.ts";
import { measurementFolder, tangleHome } from "../../../base/local-engine.ts";
import { oneLine } from "../../../cli/sanitise.ts";
import type { Style } from "../../../cli/terminal.ts";
import { batchSummary } from "../../../cli/views/batch.ts";
import type { RunView } from "../../../cli/views/run-view.ts";
import type { MeasurementEvent } from "../../../graph/measurement.ts";

export const evidenceFolder = (measurementId: string): string => measurementFolder(tangleHome(), measurementId);

export async function* keptPatch(folder: string, name: string): AsyncGenerator<Uint8Array> {
  const file = Bun.file(join(folder, `${name}.patch`));
  if (await file.exists()) yield* file.stream();
}

function partOf(line: TranscriptLine, id: string): Part {
  const ids = { id, sessionID: "", messageID: "" };
  if (line.type !== "tool") return { ...ids, type: "text", text: "" };
  const { tool, input, output } = line;
  return { ...ids, type: "tool", tool, state: { status: "completed", input, output } };
}

/** Each visit's heading and what was said in it, as a turn's events. */
export async function* keptTranscript(folder: string, name: string): AsyncGenerator<TurnEvent> {
  const file = Bun.file(join(folder, `${name}.json`));
  const visits = (await file.exists()) ? ((await file.json()) as GraphReport).visits : [];
  for (const { id, status, route, transcript = [] } of visits) {
    const heading: TranscriptLine = { type: "text", text: `${id} ${status}${route ? ` → ${route.to}` : ""}` };
    for (const [at, line] of [heading, ...transcript.filter(({ type }) => type !== "prompt")].entries()) {
      const delta = "text" in line ? line.text : undefined;
      yield { event: "message.part.updated", data: { part: partOf(line, `${id} ${at}`), delta } };
    }
  }
}

export function measurementSummary(document: BatchDocument, style: Style, folder?: string): string {
  const figures = { Batch: undefined, Apply: undefined, Diffs: folder };
  return document.results.length > 0 ? batchSummary(document, false, style, figures) : "";
}

export default {
  logReader: () => (logged) => {
    if (logged.event !== "played") return undefined;
    const { taskId, backendId, rep, status } = logged.data.result;
    return `${oneLine(`${taskId} on ${backendId}, rep ${rep}: ${status}`)}\n`;
  },
  report: measurementSummary,
} satisfies RunView<MeasurementEvent, BatchDocument>;
