// How each kind's log and report read. A kind that is not listed gets the plain forms.

import type { LogEntry, LoggedEvent, Run, RunDetails } from "../../../api/run.ts";
import type { Outcome } from "../../../cli/command.ts";
import { errorDocument } from "../../../cli/errors.ts";
import { paragraphs, truncate } from "../../../cli/format.ts";
import { oneLine, sanitise } from "../../../cli/sanitise.ts";
import { STDOUT, type Style, styleFor } from "../../../cli/terminal.ts";
import type { RunView } from "../../../cli/views/run-view.ts";
import { runSummary } from "../../../cli/views/runs.ts";
import { type Client, withSignal } from "../../../client/client.ts";
import { failureOf, loadRun } from "../../shared/run.ts";

type View = RunView<LoggedEvent, unknown, Client>;

const MAX_DATA_WIDTH = 200;

const VIEWS: Record<string, () => Promise<{ default: unknown }>> = {
  prompt: () => import("../../../cli/views/prompt.ts"),
  batch: () => import("../../batch/shared/run-view.ts"),
  fleet: () => import("../../../cli/views/fleet.ts"),
  supervise: () => import("../../../cli/views/supervisor.ts"),
  graph: () => import("../../graph/shared/run-view.ts"),
  measurement: () => import("../../graph/shared/measurement-view.ts"),
};

export const viewOf = async (kind: string): Promise<View> =>
  Object.hasOwn(VIEWS, kind) ? ((await VIEWS[kind]?.())?.default as View) : {};

/** Gives the text for each entry of a log. */
export function createLogReader(view: View, style: Style): (entry: LogEntry) => string {
  const own = view.logReader?.(style);
  const plain = ({ event, data }: LoggedEvent): string =>
    `${truncate(oneLine(`${event} ${JSON.stringify(data)}`), MAX_DATA_WIDTH)}\n`;
  let isMidLine = false;
  function common(entry: LogEntry<never>): string | undefined {
    const { event, data } = entry;
    if (event === "progress") return `${style.cyan("•")} ${oneLine(data.message)}\n`;
    if (event === "warning") return `${style.yellow("!")} ${sanitise(data.message)}\n`;
    if (event !== "run.status") return undefined;
    const why = data.waitingFor ? ` for ${data.waitingFor}` : data.error ? `: ${data.error.message}` : "";
    return `${style.dim(oneLine(`${new Date(entry.at).toLocaleString()}  ${data.status}${why}`))}\n`;
  }
  function textOf(entry: LogEntry): string {
    const line = common(entry as LogEntry<never>);
    if (line) return `${isMidLine ? "\n" : ""}${line}`;
    if (entry.event === "output") return sanitise((entry.data as { text: string }).text);
    return own ? (own(entry) ?? "") : plain(entry);
  }
  return (entry) => {
    const text = textOf(entry);
    if (text) isMidLine = !text.endsWith("\n");
    return text;
  };
}

export async function shownRun(client: Client, typed: string | undefined): Promise<Outcome & { data: RunDetails }> {
  const run = await loadRun(client, typed, true);
  const style = styleFor(STDOUT);
  const view = await viewOf(run.kind);
  const report = (await view.fetchReport?.(client, run.id)) ?? run.report;
  const own = view.report?.(report, style);
  const data = { ...run, report, runId: run.id };
  return { data, text: paragraphs([own?.replace(/^\n+/, "").trimEnd(), runSummary(run, style)]) };
}

/** A run that has stopped, with the exit code that the command which started it would give. */
export async function stoppedRun(client: Client, run: Run): Promise<Outcome> {
  const { data, text } = await shownRun(withSignal(client, undefined), run.id);
  const failure = failureOf(run);
  const exitCode = (await viewOf(run.kind)).exitCode?.(data.report);
  return {
    data: { ...data, ...(failure ? errorDocument(failure, run.id) : { ok: !exitCode }) },
    text,
    failure,
    exitCode,
  };
}
