// A model call as it comes from the sandbox, and the answers that go back.

import { LIMITS } from "../../base/names.ts";
import type { ModelReply } from "../../channel/protocol.ts";
import type { Stream } from "../../channel/stream.ts";
import type { Meter } from "./meter.ts";
import type { Refusal } from "./upstream.ts";

const RETURNED_HEADERS = /^(content-type|(x-)?request-id)$/;

/** As much of a stream as a model call uses. */
export type ModelStream = Pick<Stream, "signal" | "close" | "collect" | "send" | "write">;

export interface ModelRequest {
  [field: string]: unknown;
  stream_options?: object;
  thinking?: { budget_tokens?: unknown };
}

export async function refuse(stream: ModelStream, status: number, message: string): Promise<void> {
  await answer(stream, status, JSON.stringify({ type: "error", error: { type: "invalid_request_error", message } }));
}

async function answer(stream: ModelStream, status: number, body: string): Promise<void> {
  await stream.send({ status, headers: { "content-type": "application/json" } } satisfies ModelReply);
  await stream.write(Buffer.from(body));
}

export async function sendReply(outcome: Response | Refusal, stream: ModelStream, meter?: Meter): Promise<void> {
  if (!(outcome instanceof Response)) {
    // Every agent stops at a 400, where the real status would have it retry for minutes.
    return outcome.fatal ? refuse(stream, 400, outcome.failure.message) : answer(stream, outcome.status, outcome.body);
  }
  const headers = Object.fromEntries([...outcome.headers].filter(([name]) => RETURNED_HEADERS.test(name)));
  await stream.send({ status: outcome.status, headers } satisfies ModelReply);
  for await (const bytes of outcome.body ?? []) {
    meter?.feed(bytes);
    await stream.write(bytes);
  }
}

export async function readRequest(stream: ModelStream): Promise<{ body: Buffer; request: ModelRequest } | undefined> {
  const body = await stream.collect(LIMITS.inputFileBytes);
  if (!body) return undefined;
  try {
    const request = JSON.parse(body.toString());
    return request && typeof request === "object" ? { body, request } : undefined;
  } catch {
    return undefined;
  }
}
