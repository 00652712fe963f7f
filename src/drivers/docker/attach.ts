const HEADER_BYTES = 8;
const STDERR = 2;

/** An attached container's stdout. Each piece comes behind a header: its stream (1 byte), padding (3), its length (4). */
export async function* demultiplex(
  chunks: AsyncIterable<Uint8Array>,
  onStderr: (bytes: Uint8Array) => void,
): AsyncGenerator<Uint8Array> {
  let header = Buffer.alloc(0);
  let remaining = 0;
  let stream = 0;
  for await (let chunk of chunks) {
    while (chunk.length > 0) {
      const piece = chunk.subarray(0, remaining || HEADER_BYTES - header.length);
      chunk = chunk.subarray(piece.length);
      if (remaining > 0) {
        remaining -= piece.length;
        if (stream === STDERR) onStderr(piece);
        else yield piece;
        continue;
      }
      header = Buffer.concat([header, piece]);
      if (header.length < HEADER_BYTES) continue;
      [stream, remaining, header] = [header.readUInt8(0), header.readUInt32BE(4), Buffer.alloc(0)];
    }
  }
}
