/** Keeps the last `limitBytes` of a stream of any length. */
export class Tail {
  private chunks: Uint8Array[] = [];
  private heldBytes = 0;
  private totalBytes = 0;

  constructor(private readonly limitBytes: number) {}

  get truncated(): boolean {
    return this.totalBytes > this.limitBytes;
  }

  add(bytes: Uint8Array): void {
    this.chunks.push(bytes);
    this.heldBytes += bytes.length;
    this.totalBytes += bytes.length;
    if (this.heldBytes <= 2 * this.limitBytes) return;
    this.chunks = [this.tail()];
    this.heldBytes = this.limitBytes;
  }

  text(): string {
    const text = this.tail().toString();
    // The cut may fall inside a character.
    return this.truncated ? text.replace(/^\ufffd{1,3}/, "") : text;
  }

  private tail(): Buffer {
    return Buffer.concat(this.chunks).subarray(-this.limitBytes);
  }
}
