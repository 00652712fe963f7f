const MAX_LINE_BYTES = 32 * 1024 * 1024;
const NEWLINE = 10;

/** Splits bytes into the JSON objects on their lines. Other lines, and any that is absurdly long, are passed over. */
export class JsonLines {
  private parts: Uint8Array[] = [];
  private size = 0;

  feed(bytes: Uint8Array): object[] {
    const objects: object[] = [];
    let rest = bytes;
    for (let end = rest.indexOf(NEWLINE); end >= 0; end = rest.indexOf(NEWLINE)) {
      this.keep(rest.subarray(0, end));
      objects.push(...this.flush());
      rest = rest.subarray(end + 1);
    }
    this.keep(rest);
    return objects;
  }

  /** The line so far, for output that ends without a newline. */
  flush(): object[] {
    const line = Buffer.concat(this.parts).toString();
    this.parts = [];
    this.size = 0;
    try {
      return line.trimStart().startsWith("{") ? [JSON.parse(line)] : [];
    } catch {
      return [];
    }
  }

  private keep(part: Uint8Array): void {
    this.size += part.length;
    if (this.size > MAX_LINE_BYTES) this.parts = [];
    else this.parts.push(part);
  }
}
