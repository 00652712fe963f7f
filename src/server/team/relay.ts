// An engine's response on its way out: without the server's paths, and cut short when its key stops working.
import { TangleError } from "../../base/errors.ts";
import { eventText } from "../http.ts";

const IN_ITS_PLACE = "<server>";

interface Terms {
  /** The folder whose path the caller is not to learn. */
  hidden: string;
  cut: AbortSignal;
  onEnd(): void;
}

function withoutPath(bytes: Uint8Array, hidden: string): Uint8Array {
  const text = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  return text.includes(hidden) ? Buffer.from(text.toString().replaceAll(hidden, IN_ITS_PLACE)) : bytes;
}

function relayStream(body: ReadableStream<Uint8Array>, isEvents: boolean, terms: Terms): ReadableStream<Uint8Array> {
  const { hidden, cut, onEnd } = terms;
  const reader = body.getReader();
  let open = true;
  function end(): void {
    if (!open) return;
    open = false;
    reader.cancel().catch(() => {});
    onEnd();
  }
  return new ReadableStream<Uint8Array>({
    start(controller) {
      const cutShort = (): void => {
        if (!open) return;
        end();
        const error = TangleError.from(cut.reason);
        if (isEvents) {
          controller.enqueue(Buffer.from(eventText({ event: "error", data: { error: error.toWire() } })));
          controller.close();
        } else {
          // Bytes that merely stopped would pass for a whole patch.
          controller.error(error);
        }
      };
      if (cut.aborted) cutShort();
      else cut.addEventListener("abort", cutShort);
    },
    async pull(controller) {
      const { done, value } = await reader.read().catch((thrown) => {
        end();
        throw thrown;
      });
      if (!open) return;
      // Each event is one chunk, so no path lies across two.
      if (!done) return controller.enqueue(isEvents ? withoutPath(value, hidden) : value);
      end();
      controller.close();
    },
    cancel: end,
  });
}

export async function relay(response: Response, terms: Terms): Promise<Response> {
  const { body, headers, status } = response;
  const type = headers.get("content-type") ?? "";
  if (body && !type.startsWith("application/json")) {
    return new Response(relayStream(body, type === "text/event-stream", terms), { status, headers });
  }
  const whole = body && withoutPath(await new Response(body).bytes(), terms.hidden);
  terms.onEnd();
  return new Response(whole, { status, headers });
}
