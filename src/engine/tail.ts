/** The last bytes of output of any size. */
export class Tail {
  truncated = false;
  private chunks: Uint8Array[] = [];
  private size = 0;

  constructor(private readonly limit: number) {}

  add(bytes: Uint8Array): void {
    this.chunks.push(bytes);
    this.size += bytes.length;
    this.truncated ||= this.size > this.limit;
    if (this.size > 2 * this.limit) this.compact();
  }

  text(): string {
    return this.compact().toString();
  }

  private compact(): Buffer {
    const kept = Buffer.from(Buffer.concat(this.chunks).subarray(-this.limit));
    this.chunks = [kept];
    this.size = kept.length;
    return kept;
  }
}
