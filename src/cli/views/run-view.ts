import type { LoggedEvent } from "../../api/run.ts";
import type { Style } from "../terminal.ts";

/** How one kind of run reads in `runs logs` and `runs show`. */
export interface RunView<Event = LoggedEvent, Report = unknown, Client = never> {
  /** Makes a reader for one log. It gives the text for each of the kind's own events, with any line break. */
  logReader?(style: Style): (event: Event) => string | undefined;
  /** Reads the whole report, where it may be too large for the engine to send as one document. */
  fetchReport?(client: Client, runId: string): Promise<Report>;
  /** What `runs show` adds to the facts that every run has. */
  report?(report: Report, style: Style): string;
  /** For `runs wait` and `runs resume`, where the kind's own command does not exit as the run's error would. */
  exitCode?(report: Report): number | undefined;
}
