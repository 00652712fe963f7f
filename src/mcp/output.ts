import { TangleError } from "../base/errors.ts";
import { Tail } from "../base/tail.ts";
import type { Client } from "../client/client.ts";
import { actOnFiles } from "../client/files.ts";

/** What one result may hold: about 6,000 tokens, which every client takes whole. */
export const SHOWN_BYTES = 24_000;
const END_BYTES = SHOWN_BYTES / 2;
const SAVED_AT_ONCE_BYTES = 2 ** 20;
const MAX_SAVED_BYTES = 256 * 2 ** 20;

/** Output of any length in bounded memory. Once it is too long to show, it is saved in the sandbox. */
export class Output {
  private readonly file = `~/.tangle/output/${crypto.randomUUID()}.log`;
  private unsaved: Uint8Array[] = [];
  private unsavedBytes = 0;
  private savedBytes = 0;
  private saving = Promise.resolve();
  private whereabouts = "";
  private full = false;
  private unread = { head: Buffer.alloc(0), tail: new Tail(END_BYTES), bytes: 0 };

  constructor(
    private readonly client: Client,
    private readonly box: string,
  ) {}

  async add(bytes: Uint8Array): Promise<void> {
    const { unread } = this;
    if (unread.bytes < SHOWN_BYTES) unread.head = Buffer.concat([unread.head, bytes.subarray(0, SHOWN_BYTES)]);
    unread.tail.add(bytes);
    unread.bytes += bytes.length;
    if (this.full) return;
    this.unsaved.push(bytes);
    this.unsavedBytes += bytes.length;
    if (this.unsavedBytes >= SAVED_AT_ONCE_BYTES) await this.save();
  }

  get lastLine(): string {
    const lines = this.unread.tail.text().trimEnd();
    return lines.split(/[\r\n]/).at(-1) ?? "";
  }

  /** What has come since the last time. */
  async take(): Promise<string> {
    const { head, tail, bytes } = this.unread;
    this.unread = { head: Buffer.alloc(0), tail: new Tail(END_BYTES), bytes: 0 };
    if (bytes <= SHOWN_BYTES) return head.toString();
    await this.save();
    const start = new TextDecoder().decode(head.subarray(0, END_BYTES), { stream: true });
    return `${start}\n[${bytes - SHOWN_BYTES} bytes cut. ${this.whereabouts}]\n${tail.text()}`;
  }

  private save(): Promise<void> {
    this.saving = this.saving.then(async () => {
      if (this.full) return;
      const bytes = Buffer.concat(this.unsaved);
      [this.unsaved, this.unsavedBytes] = [[], 0];
      const request = { path: this.file, content: bytes.toBase64(), encoding: "base64", append: true } as const;
      try {
        const { path } = await actOnFiles(this.client, this.box, "write", request);
        this.savedBytes += bytes.length;
        this.full = this.savedBytes >= MAX_SAVED_BYTES;
        this.whereabouts = `${this.full ? `The first ${this.savedBytes} bytes are` : "All of it is"} in the sandbox at ${path}`;
      } catch (thrown) {
        this.full = true;
        this.whereabouts = `They could not be saved. ${TangleError.from(thrown).summary}`;
      }
    });
    return this.saving;
  }
}

/** All of it if it is short, or else its ends and where the rest is. */
export async function fit(
  { client, box }: { client: Client; box: string },
  content: string | AsyncIterable<Uint8Array>,
): Promise<string> {
  const output = new Output(client, box);
  for await (const bytes of typeof content === "string" ? [Buffer.from(content)] : content) await output.add(bytes);
  return output.take();
}
