import type { Run, RunDetails } from "../../../api/run.ts";
import type { Outcome } from "../../../cli/command.ts";
import { errorDocument } from "../../../cli/errors.ts";
import { STDOUT, styleFor } from "../../../cli/terminal.ts";
import { runSummary } from "../../../cli/views/runs.ts";
import { type Client, withSignal } from "../../../client/client.ts";
import { failureOf, loadRun } from "../../shared/run.ts";
import { viewOf } from "./views.ts";

export async function shownRun(client: Client, typed: string | undefined): Promise<Outcome & { data: RunDetails }> {
  const run = await loadRun(client, typed, true);
  const style = styleFor(STDOUT);
  const view = await viewOf(run.kind);
  const report = (await view.fetchReport?.(client, run.id)) ?? run.report;
  const own = view.report?.(report, style);
  const data = { ...run, report, runId: run.id };
  return { data, text: [own?.trim(), runSummary(run, style)].filter(Boolean).join("\n\n") };
}

/** A run that has stopped, with the exit code that the command which started it would give. */
export async function stoppedRun(client: Client, run: Run): Promise<Outcome> {
  const { data, text } = await shownRun(withSignal(client, undefined), run.id);
  const failure = failureOf(run);
  const exitCode = (await viewOf(run.kind)).exitCode?.(data.report);
  return { data: { ...data, ...(failure ? errorDocument(failure) : { ok: !exitCode }) }, text, failure, exitCode };
}
