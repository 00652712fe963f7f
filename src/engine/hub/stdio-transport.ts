// MCP's stdio transport, to a server on this machine or in a sandbox.
// The SDK's own adds to the environment, and leaves the server's children running.

import { once } from "node:events";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import type { JSONRPCMessage } from "@modelcontextprotocol/sdk/types.js";
import { messageOf } from "../../base/errors.ts";
import { JsonLines } from "../../base/json-lines.ts";
import { Tail } from "../../base/tail.ts";
import type { Job, OutputHandler } from "../sandboxes/job.ts";

type ServerProcess = Pick<Job, "write" | "wait">;

/** Ends a process group once its own stdin closes, which happens even when the engine is killed. */
const WATCHDOG = 'read _; kill -s TERM -- "-$1" && sleep 1 && kill -s KILL -- "-$1"';

/** Starts a server outside any sandbox. */
export function spawnServer(command: string[], cwd: string, env: Record<string, string | undefined>): ServerProcess {
  const server = Bun.spawn(command, { cwd, env, detached: true, stdio: ["pipe", "pipe", "pipe"] });
  const watchdog = Bun.spawn(["/bin/sh", "-c", WATCHDOG, "sh", String(server.pid)], {
    cwd: "/",
    env: { PATH: `/usr/bin:/bin:${env.PATH}` },
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  return {
    async write(bytes) {
      await server.stdin.write(bytes);
      await server.stdin.flush();
    },
    async wait(onOutput, signal) {
      const read = async (from: "stdout" | "stderr"): Promise<void> => {
        for await (const bytes of server[from]) onOutput(bytes, from);
      };
      const output = Promise.allSettled([read("stdout"), read("stderr")]);
      await Promise.race([server.exited, once(signal, "abort")]);
      // This also ends any child that it left behind, which would hold the pipes open.
      await watchdog.stdin.end();
      if (!signal.aborted) await output;
      return server.exited;
    },
  };
}

export class StdioTransport implements Transport {
  onmessage?: Transport["onmessage"];
  onclose?: Transport["onclose"];
  /** Why the server went away, if it did so unasked. */
  failure?: string;
  private readonly closing = new AbortController();
  private server?: ServerProcess;
  private ended?: Promise<void>;

  constructor(private readonly launch: () => ServerProcess) {}

  async start(): Promise<void> {
    this.server = this.launch();
    this.ended = this.follow(this.server);
  }

  async send(message: JSONRPCMessage): Promise<void> {
    // A server that has gone is reported by `follow`, with the reason.
    await this.server?.write(Buffer.from(`${JSON.stringify(message)}\n`)).catch(() => {});
  }

  async close(): Promise<void> {
    this.closing.abort();
    await this.ended;
  }

  private async follow(server: ServerProcess): Promise<void> {
    const [lines, stderr] = [new JsonLines(), new Tail(2000)];
    const read: OutputHandler = (bytes, from) => {
      if (from === "stderr") stderr.add(bytes);
      else for (const message of lines.feed(bytes)) this.onmessage?.(message as JSONRPCMessage);
    };
    const describeExit = (exitCode: number): string =>
      [`it exited with code ${exitCode}`, stderr.text().trim()].filter(Boolean).join(": ");
    const ending = await server.wait(read, this.closing.signal).then(describeExit, messageOf);
    if (!this.closing.signal.aborted) this.failure = ending;
    this.onclose?.();
  }
}
