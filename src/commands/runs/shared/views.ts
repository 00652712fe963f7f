// How each kind's log and report read. A kind that is not listed gets the plain forms.
import type { LogEntry, LoggedEvent } from "../../../api/run.ts";
import { truncate } from "../../../cli/format.ts";
import { oneLine, sanitise } from "../../../cli/sanitise.ts";
import type { Style } from "../../../cli/terminal.ts";
import type { RunView } from "../../../cli/views/run-view.ts";
import type { Client } from "../../../client/client.ts";

type View = RunView<LoggedEvent, unknown, Client>;

const MAX_DATA_WIDTH = 200;

const VIEWS: Record<string, () => Promise<{ default: unknown }>> = {
  prompt: () => import("../../agent/shared/run-view.ts"),
  batch: () => import("../../batch/shared/run-view.ts"),
  fleet: () => import("../../fleet/shared/run-view.ts"),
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
  return (entry) => {
    const line = common(entry as LogEntry<never>);
    const output = entry.event === "output" ? sanitise((entry.data as { text: string }).text) : undefined;
    const text = line ? `${isMidLine ? "\n" : ""}${line}` : (output ?? (own ? (own(entry) ?? "") : plain(entry)));
    if (text) isMidLine = !text.endsWith("\n");
    return text;
  };
}
