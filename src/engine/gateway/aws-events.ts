// Bedrock's binary stream: https://smithy.io/2.0/aws/amazon-eventstream.html
import { parseFields, textOf } from "../../harnesses/fields.ts";

/** The frame's length, its headers' length, and a checksum. */
const PRELUDE_BYTES = 12;
const CHECKSUM_BYTES = 4;

/** Gives `onEvent` each event of the Messages API that the frames carry, and an exception as an error event. */
export function awsEventReader(onEvent: (json: string) => void): (bytes: Uint8Array) => void {
  let waiting = Buffer.alloc(0);
  return (bytes) => {
    waiting = Buffer.concat([waiting, bytes]);
    while (waiting.length >= PRELUDE_BYTES && waiting.length >= waiting.readUInt32BE(0)) {
      const [end, start] = [Math.max(waiting.readUInt32BE(0), PRELUDE_BYTES), PRELUDE_BYTES + waiting.readUInt32BE(4)];
      const type = /:exception-type.{3}(\w+Exception)/s.exec(waiting.toString("latin1", PRELUDE_BYTES, start))?.[1];
      const { bytes: base64, message } = parseFields(waiting.toString("utf8", start, end - CHECKSUM_BYTES));
      waiting = waiting.subarray(end);
      if (type) onEvent(JSON.stringify({ type: "error", error: { type, message } }));
      else onEvent(Buffer.from(textOf(base64), "base64").toString());
    }
  };
}
