import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import type { JSONRPCMessage } from "@modelcontextprotocol/sdk/types.js";
import { messageOf } from "../../base/errors.ts";
import { JsonLines } from "../../base/json-lines.ts";
import { Tail } from "../../base/tail.ts";
import type { Guest } from "../sandboxes/guest.ts";
import { Job, type JobOptions } from "../sandboxes/job.ts";

/** MCP's stdio transport, with the server running in a sandbox. */
export class JobTransport implements Transport {
  onmessage?: Transport["onmessage"];
  onclose?: Transport["onclose"];
  /** Why the server went away, if it did so unasked. */
  failure?: string;
  private readonly closing = new AbortController();
  private job?: Job;
  private ended?: Promise<void>;

  constructor(
    private readonly guest: Guest,
    private readonly launch: JobOptions,
  ) {}

  async start(): Promise<void> {
    this.job = new Job(this.guest, { ...this.launch, stdin: true });
    this.ended = this.follow(this.job);
  }

  async send(message: JSONRPCMessage): Promise<void> {
    // A server that has gone is reported by `follow`, with the reason.
    await this.job?.write(Buffer.from(`${JSON.stringify(message)}\n`)).catch(() => {});
  }

  async close(): Promise<void> {
    this.closing.abort();
    await this.ended;
  }

  private async follow(job: Job): Promise<void> {
    const [lines, stderr] = [new JsonLines(), new Tail(2000)];
    const read = (bytes: Uint8Array, from: "stdout" | "stderr"): void => {
      if (from === "stderr") stderr.add(bytes);
      else for (const message of lines.feed(bytes)) this.onmessage?.(message as JSONRPCMessage);
    };
    const describeExit = (exitCode: number): string =>
      [`it exited with code ${exitCode}`, stderr.text().trim()].filter(Boolean).join(": ");
    const ending = await job.wait(read, this.closing.signal).then(describeExit, messageOf);
    if (!this.closing.signal.aborted) this.failure = ending;
    this.onclose?.();
  }
}
