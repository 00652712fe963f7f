import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import type { JSONRPCMessage } from "@modelcontextprotocol/sdk/types.js";
import { JsonLines } from "../../base/json-lines.ts";
import { Tail } from "../../base/tail.ts";

/** Ends a process group once its own stdin closes, which happens even when the engine is killed. */
const WATCHDOG = 'read _; kill -s TERM -- "-$1" && sleep 1 && kill -s KILL -- "-$1"';

interface Launch {
  command: string[];
  cwd: string;
  env: Record<string, string | undefined>;
}

/** MCP's stdio transport. The SDK's own adds to the environment, and leaves the server's children running. */
export class ProcessTransport implements Transport {
  onmessage?: Transport["onmessage"];
  onclose?: Transport["onclose"];
  /** How the server ended, once it has. */
  failure?: string;
  private server?: Bun.Subprocess<"pipe", "pipe", "pipe">;
  private watchdog?: Bun.Subprocess<"pipe", "ignore", "ignore">;

  constructor(private readonly launch: Launch) {}

  async start(): Promise<void> {
    const { command, cwd, env } = this.launch;
    this.server = Bun.spawn(command, { cwd, env, detached: true, stdio: ["pipe", "pipe", "pipe"] });
    this.watchdog = Bun.spawn(["/bin/sh", "-c", WATCHDOG, "sh", String(this.server.pid)], {
      cwd: "/",
      env: { PATH: `/usr/bin:/bin:${env.PATH}` },
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
    });
    this.follow(this.server);
  }

  async send(message: JSONRPCMessage): Promise<void> {
    try {
      await this.server?.stdin.write(`${JSON.stringify(message)}\n`);
      await this.server?.stdin.flush();
    } catch {
      // A server that has gone is reported by `follow`, with the reason.
    }
  }

  async close(): Promise<void> {
    const { watchdog } = this;
    this.watchdog = undefined;
    await watchdog?.stdin.end();
    await this.server?.exited;
  }

  private async follow(server: Bun.Subprocess<"pipe", "pipe", "pipe">): Promise<void> {
    const [lines, stderr] = [new JsonLines(), new Tail(2000)];
    const readMessages = async (): Promise<void> => {
      for await (const bytes of server.stdout) {
        for (const message of lines.feed(bytes)) this.onmessage?.(message as JSONRPCMessage);
      }
    };
    const readErrors = async (): Promise<void> => {
      for await (const bytes of server.stderr) stderr.add(bytes);
    };
    // A child that it left behind would hold the pipes open.
    await Promise.allSettled([readMessages(), readErrors(), server.exited.then(() => this.close())]);
    this.failure = [`it exited with code ${await server.exited}`, stderr.text().trim()].filter(Boolean).join(": ");
    this.onclose?.();
  }
}
