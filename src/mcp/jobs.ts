// Jobs: commands and cells, which may outlast the call that began them. Clients give up on a call after about a minute.
import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import type { CodeOutcome } from "../api/code.ts";
import { TangleError } from "../base/errors.ts";
import { type Client, createClient } from "../client/client.ts";
import type { OnOutput } from "../client/events.ts";
import { pause } from "../client/request.ts";
import { type Call, describeFailure, textResult } from "./call.ts";
import { Output } from "./output.ts";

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

export class Jobs {
  private readonly open = new Map<string, Job>();

  /** `client` lasts as long as the server, so a job can outlast its call. */
  constructor(private readonly client: Client) {}

  start(call: Call, waitMs: number | undefined, work: Work): Promise<CallToolResult> {
    const handle = `run-${crypto.randomUUID().slice(0, 8)}`;
    const output = new Output(this.client, call.box);
    const stop = new AbortController();
    const signal = AbortSignal.any([stop.signal, this.client.signal ?? stop.signal]);
    const ended = work(createClient(this.client.target, { signal }), (_from, bytes) => output.add(bytes)).catch(
      (thrown) => ({ failure: signal.aborted ? "[Stopped]" : describeFailure(thrown), isError: !signal.aborted }),
    );
    this.open.set(handle, { output, stop, ended });
    return this.follow(call, handle, { waitMs });
  }

  /** Answers when the job ends or the wait does. If the client cancels the call, the job is stopped. */
  async follow(
    call: Call,
    handle: string,
    { waitMs = call.waitMs, cancel }: { waitMs?: number; cancel?: boolean },
  ): Promise<CallToolResult> {
    const job = this.open.get(handle);
    if (!job) {
      const cause = "its result has been given, or the server has restarted since";
      throw new TangleError("NOT_FOUND", `There is no run ${handle}`, { cause });
    }
    const { output, stop } = job;
    const halt = (): void => stop.abort(new TangleError("CANCELLED", "Stopped"));
    if (cancel) halt();
    const report = (): void => call.progress(output.lastLine.slice(0, PROGRESS_CHARACTERS) || "Running");
    const reporting = setInterval(report, PROGRESS_EVERY_MS);
    const waited = pause(Math.min(waitMs, call.waitMs), call.signal).catch(halt);
    const end = await (cancel ? job.ended : Promise.race([job.ended, waited]));
    clearInterval(reporting);
    if (end || stop.signal.aborted) this.open.delete(handle);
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
}
