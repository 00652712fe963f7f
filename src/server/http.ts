import type { ProgressEvent } from "../api/sandbox.ts";
import { TangleError } from "../base/errors.ts";
import { logger } from "../base/log.ts";
import type { Progress } from "../drivers/driver.ts";
import type { Context } from "../engine/engine.ts";
import { withAdviceForUsers } from "./team/advice.ts";

const HEARTBEAT_MS = 5000;

export function errorResponse(thrown: unknown): Response {
  const error = logged(thrown);
  return Response.json({ error: error.toWire() }, { status: error.httpStatus });
}

function logged(thrown: unknown): TangleError {
  if (!(thrown instanceof TangleError)) logger.error(thrown);
  return TangleError.from(thrown);
}

/** A reply in the shape of the API's `wrapped`. */
export const succeed = <Data>(data: Data): { success: boolean; data: Data } => ({ success: true, data });

/** Sends one event, and resolves when the client is ready for more or has gone. */
export type Emit<Event> = (event: Event) => Promise<void>;

/** A handler's answer for events that are there to be read. */
export const sendEach =
  <Event>(events: Iterable<Event> | AsyncIterable<Event>) =>
  async (emit: Emit<Event>): Promise<void> => {
    for await (const event of events) await emit(event);
  };

export const progressTo = (emit: Emit<ProgressEvent>): Progress => ({
  step: (message) => emit({ event: "progress", data: { message } }),
  output: (text) => emit({ event: "output", data: { text } }),
});

export const eventText = ({ event, data }: { event: string; data: unknown }): string =>
  `event: ${event}\ndata: ${JSON.stringify(data)}\n\n`;

/** Answers with server-sent events. If `produce` throws, the stream ends with an `error` event. */
export function eventStream<Event extends { event: string; data: unknown }>(
  { work, signal, remote }: Context,
  produce: (emit: Emit<Event>) => Promise<void>,
): Response {
  let open = true;
  let demand = Promise.withResolvers<void>();
  signal.addEventListener("abort", () => demand.resolve());

  async function serve(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    const write = (text: string): void => {
      if (open) controller.enqueue(Buffer.from(text));
    };
    const emit: Emit<{ event: string; data: unknown }> = async (event) => {
      write(eventText(event));
      while (open && !signal.aborted && (controller.desiredSize ?? 0) <= 0) await demand.promise;
    };
    const heartbeat = setInterval(() => write(": alive\n\n"), HEARTBEAT_MS);
    try {
      await produce(emit);
    } catch (thrown) {
      const error = logged(remote ? withAdviceForUsers(thrown) : thrown);
      await emit({ event: "error", data: { error: error.toWire() } });
    } finally {
      clearInterval(heartbeat);
      if (open) controller.close();
      open = false;
    }
  }

  const wake = (): void => {
    demand.resolve();
    demand = Promise.withResolvers<void>();
  };
  const body = new ReadableStream<Uint8Array>(
    {
      start: (controller) => void work.track(serve(controller)),
      pull: wake,
      cancel() {
        open = false;
        wake();
      },
    },
    { highWaterMark: 4 },
  );
  return new Response(body, { headers: { "content-type": "text/event-stream", "cache-control": "no-cache" } });
}

/** Answers with bytes as they are made, counting as work until the last has gone. */
export function byteStream({ work }: Context, contentType: string, bytes: ReadableStream<Uint8Array>): Response {
  const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>();
  work.track(bytes.pipeTo(writable));
  return new Response(readable, { headers: { "content-type": contentType } });
}
