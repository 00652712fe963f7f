// Jobs: commands and cells, which may outlast the call that began them. Clients give up on a call after about a minute.
import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import type { CodeOutcome } from "../api/code.ts";
import { TangleError } from "../base/errors.ts";
import { type Client, withSignal } from "../client/client.ts";
import type { OnOutput } from "../client/exec.ts";
import { pause } from "../client/request.ts";
import { Output } from "./output.ts";
import { type Call, describeFailure, textResult } from "./tool.ts";

const PROGRESS_EVERY_MS = 1000;
const PROGRESS_CHARACTERS = 200;

type Outcome = Pick<CodeOutcome, "exitCode"> & Partial<CodeOutcome>;
type Work = (client: Client, onOutput: OnOutput) => Promise<Outcome>;

interface Job {
  output: Output;
  stop: AbortController;
  ended: Promise<Outcome | { failure: string; isError: boolean }>;
}

const joinLines = (parts: string[]): string =>
  parts
    .filter(Boolean)
    .map((part) => part.replace(/\n$/, ""))
    .join("\n");

/** By their handles. */
const jobs = new Map<string, Job>();

export function startJob(call: Call, waitMs: number | undefined, work: Work): Promise<CallToolResult> {
  const handle = `run-${crypto.randomUUID().slice(0, 8)}`;
  const output = new Output(withSignal(call.client, call.closing), call.box);
  const stop = new AbortController();
  const signal = AbortSignal.any([stop.signal, call.closing]);
  const ended = work(withSignal(call.client, signal), (_from, bytes) => output.add(bytes)).catch((thrown) =>
    signal.aborted ? { failure: "[Stopped]", isError: false } : { failure: describeFailure(thrown), isError: true },
  );
  jobs.set(handle, { output, stop, ended });
  return followJob(call, handle, waitMs);
}

/** Answers when the job ends or the wait does. If the client cancels the call, the job is stopped. */
export async function followJob(
  call: Call,
  handle: string,
  waitMs = call.waitMs,
  cancel = false,
): Promise<CallToolResult> {
  const job = jobs.get(handle);
  if (!job) {
    const cause = "its result has been given, or the server has restarted since";
    throw new TangleError("NOT_FOUND", `There is no run ${handle}`, { cause });
  }
  const { output, stop } = job;
  const halt = (): void => stop.abort(new TangleError("CANCELLED", "Stopped"));
  if (cancel) halt();
  const report = (): void => call.progress(output.lastLine.slice(0, PROGRESS_CHARACTERS) || "Running");
  const reporting = setInterval(report, PROGRESS_EVERY_MS);
  const waited = pause(Math.min(waitMs, call.waitMs), call.client.signal).catch(halt);
  const end = await (cancel ? job.ended : Promise.race([job.ended, waited]));
  clearInterval(reporting);
  if (end || stop.signal.aborted) jobs.delete(handle);
  if (!end) {
    const advice = `[Still running. Call sandbox_exec with {"handle": "${handle}"} for more, adding "cancel": true to stop it]`;
    return textResult(joinLines([await output.take(), advice]));
  }
  if ("failure" in end) return textResult(joinLines([await output.take(), end.failure]), end.isError);

  const { exitCode, results = [], notes = [] } = end;
  for (const result of results) if (result.type === "text") await output.add(Buffer.from(`=> ${result.text}\n`));
  const text = joinLines([await output.take(), ...[...notes, `Exit code ${exitCode}`].map((note) => `[${note}]`)]);
  const images = results.filter((result) => result.type === "image");
  return { content: [{ type: "text", text }, ...images], isError: exitCode !== 0 };
}
