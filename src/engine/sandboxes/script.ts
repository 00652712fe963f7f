import { Tail } from "../../base/tail.ts";
import type { Guest } from "./guest.ts";
import { Job } from "./job.ts";

/** Past this, output is kept only as a tail: it is stored with the turn, and nobody reads gigabytes of it. */
const MAX_SHOWN_BYTES = 8 * 1024 * 1024;
const TAIL_BYTES = 16 * 1024;

/** A set-up command or a check, whose stdout and stderr are shown together. */
export class Script {
  private readonly tail = new Tail(TAIL_BYTES);
  private readonly decoders = { stdout: new TextDecoder(), stderr: new TextDecoder() };
  private shownBytes = 0;

  constructor(
    readonly command: string,
    private readonly show: (text: string) => void | Promise<void>,
  ) {}

  get output(): string {
    return this.tail.text();
  }

  get lastLines(): string {
    return this.output.trim().split("\n").slice(-15).join("\n");
  }

  run(guest: Guest, signal: AbortSignal): Promise<number> {
    // CI makes test runners run once instead of watching, and installers not ask.
    const job = Job.shell(guest, this.command, { env: { CI: guest.env.CI ?? "1" } });
    return job.wait(async (bytes, from) => {
      this.tail.add(bytes);
      if (this.shownBytes > MAX_SHOWN_BYTES) return;
      this.shownBytes += bytes.length;
      const notice = this.shownBytes > MAX_SHOWN_BYTES ? "\n[further output is not shown]\n" : "";
      await this.show(this.decoders[from].decode(bytes, { stream: true }) + notice);
    }, signal);
  }
}
