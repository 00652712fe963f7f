import { createParser, type EventSourceMessage } from "eventsource-parser";
import { type ErrorAdvice, TangleError } from "../base/errors.ts";
import { tryRead } from "../base/try-read.ts";

export const ACCEPT_EVENTS = { accept: "text/event-stream" } as const;

export const isEventStream = (response: Response): boolean =>
  response.headers.get("content-type")?.startsWith(ACCEPT_EVENTS.accept) ?? false;

export const streamInterrupted = (what: string, advice: ErrorAdvice): TangleError =>
  new TangleError("STREAM_INTERRUPTED", `The connection was lost before ${what}`, advice);

export const workIsKept = (sandboxId: string): ErrorAdvice => ({
  nextStep: "The sandbox keeps its files; see what was done so far.",
  fix: `tangle sandbox diff ${sandboxId}`,
});

function decodeEvent({ event, data }: EventSourceMessage): object | undefined {
  // Other servers send frames such as "[DONE]", which carry nothing.
  const value = tryRead(() => JSON.parse(data));
  return typeof value === "object" && value !== null ? { event: event ?? value.type, data: value } : undefined;
}

/**
 * The events of a response, read no faster than they are used. A broken or aborted connection simply ends them:
 * the caller knows which event should have been last. Leaving the loop early closes the connection.
 */
export async function* readEvents<Event>(response: Response): AsyncGenerator<Event> {
  if (!response.body) return;
  const reader = response.body.getReader();
  const decoder = new TextDecoder();
  const messages: EventSourceMessage[] = [];
  const parser = createParser({ onEvent: (message) => messages.push(message) });
  try {
    for (;;) {
      const chunk = await reader.read().catch(() => undefined);
      if (!chunk || chunk.done) return;
      parser.feed(decoder.decode(chunk.value, { stream: true }));
      for (const message of messages.splice(0)) {
        const event = decodeEvent(message);
        if (event) yield event as Event;
      }
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}
