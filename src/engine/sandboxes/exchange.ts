import { TangleError } from "../../base/errors.ts";
import type { GuestRequest } from "../../channel/protocol.ts";
import type { Guest } from "./guest.ts";

/** Room for the largest read with every byte escaped. */
const MAX_REPLY_BYTES = 100 * 2 ** 20;

/** Sends the guest one text, in pieces, and returns the one it answers with. */
export function exchange(
  guest: Guest,
  request: GuestRequest,
  pieces: IteratorObject<string> | string[],
  signal: AbortSignal,
): Promise<string> {
  return guest.ask(request, signal, async (stream) => {
    await stream.writeAll(pieces.map((piece) => Buffer.from(piece)));
    const reply = await stream.collect(MAX_REPLY_BYTES);
    if (!reply) throw new TangleError("LIMIT_EXCEEDED", "The sandbox's answer is too large");
    return reply.toString();
  });
}
