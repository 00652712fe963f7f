import { createParser } from "eventsource-parser";
import { tokenCount, type Usage } from "../../api/usage.ts";
import { type Fields, fieldsOf } from "../../base/fields.ts";
import { LIMITS, type ModelApi } from "../../base/names.ts";
import { tryRead } from "../../base/try-read.ts";
import { listOf, parseFields, textOf } from "../../harnesses/fields.ts";
import { awsEventReader } from "./aws-events.ts";
import { usageReported } from "./reported-usage.ts";

/** What a call's price depends on. */
export interface Billed {
  usage: Usage;
  /** The part of the cache writes that is kept for an hour, and costs more. */
  longCacheWrites?: number;
  webSearches?: number;
  /** OpenAI's, such as `priority`. */
  tier?: string;
  /** Anthropic's fast mode. */
  isFast?: boolean;
}

export interface Reading extends Billed {
  /** The provider gave its closing count. Without it the call used at least `usage`. */
  complete: boolean;
}

const CLOSING_EVENT = /^\[DONE]$|"finish_?[rR]eason":\s*"|"type":\s*"(message_stop|response\.(completed|incomplete))"/;
const OPENING_TYPE = /^(message_start|ping|keepalive|response\.(created|in_progress|queued))$/;

/** A whole answer has one of these, unlike the JSON that a proxy or a wrong address sends. */
const ANSWER_FIELD = /"(content|choices|output|usage|usageMetadata)":/;

/** Quotes in a model's text are escaped, so only the answer's own fields match. */
const TOOL_CALL =
  /"type":\s*"(tool_use|(function|custom_tool|local_shell|shell|apply_patch)_call)"|"tool_calls":\s*\[\s*\{|"functionCall":/;

const WORTH_PARSING = /"usage(Metadata)?"|"error":\s*\{|"type":\s*"error"/;

function isOpening({ type, choices }: Fields): boolean {
  const hasContent = ({ delta, finish_reason }: Fields): boolean =>
    Boolean(finish_reason) || Object.entries(fieldsOf(delta)).some(([name, value]) => name !== "role" && value);
  return Array.isArray(choices) ? !listOf(choices).some(hasContent) : OPENING_TYPE.test(textOf(type));
}

function errorIn(payload: Fields): object | undefined {
  const error = payload.error ?? fieldsOf(payload.response).error;
  if (error) return typeof error === "object" ? error : { message: error };
  return payload.type === "error" ? { code: payload.code, message: payload.message } : undefined;
}

/** Reads the usage out of one response as its bytes go by. */
export class Meter {
  private readonly decoder = new TextDecoder();
  private readonly events = createParser({ onEvent: ({ data }) => this.note(data) });
  private readonly feedFrames?: (bytes: Uint8Array) => void;
  private readonly streamed: boolean;
  private readonly reported: Fields = {};
  private readonly extras: Omit<Billed, "usage"> = {};
  private wholeBody = "";
  private hasCount = false;
  /** When the latest bytes came. */
  heardAt = performance.now();
  /** The model has begun to answer. Until then the call can be sent again, unseen by the agent. */
  hasOutput = false;
  hasToolCall = false;
  /** The answer came to its end, with or without a count. Known after `read`. */
  finished = false;
  /** What the provider sent in place of the rest of an answer. */
  error?: object;

  constructor(
    private readonly api: ModelApi,
    contentType: string,
  ) {
    if (contentType.includes("amazon.eventstream")) this.feedFrames = awsEventReader((json) => this.note(json));
    this.streamed = /event-?stream/.test(contentType);
  }

  /** The start of a body that was no stream, such as a web page. */
  get opening(): string {
    return this.wholeBody.trim().slice(0, 300);
  }

  feed(bytes: Uint8Array): void {
    this.heardAt = performance.now();
    if (this.feedFrames) this.feedFrames(bytes);
    else if (this.streamed) this.events.feed(this.decoder.decode(bytes, { stream: true }));
    else if (this.wholeBody.length < LIMITS.inputFileBytes) {
      const text = this.decoder.decode(bytes, { stream: true });
      this.wholeBody += text;
      this.hasOutput = true;
      this.hasToolCall ||= TOOL_CALL.test(this.wholeBody.slice(-text.length - 100));
    }
  }

  read(): Reading {
    if (this.streamed) this.events.feed("\n\n");
    else {
      // Gemini's stream is one list, unless events are asked for.
      const parts = [tryRead(() => JSON.parse(this.wholeBody))].flat().map(fieldsOf);
      this.finished = parts.length > 0 && /[}\]]$/.test(this.wholeBody.trimEnd()) && ANSWER_FIELD.test(this.wholeBody);
      for (const part of parts) this.notePayload(part);
    }
    const { reported, extras } = this;
    return {
      ...extras,
      usage: usageReported(this.api, reported),
      longCacheWrites: tokenCount(fieldsOf(reported.cache_creation).ephemeral_1h_input_tokens),
      webSearches: tokenCount(fieldsOf(reported.server_tool_use).web_search_requests) || extras.webSearches,
      isFast: reported.speed === "fast",
      // Gemini's chunks, and those of some other servers, each have the count so far.
      complete: this.hasCount && (this.finished || this.api === "messages" || this.api === "responses"),
    };
  }

  private note(json: string): void {
    this.hasToolCall ||= TOOL_CALL.test(json);
    this.finished ||= CLOSING_EVENT.test(json);
    if (this.hasOutput && !WORTH_PARSING.test(json)) return;
    const payload = parseFields(json);
    this.notePayload(payload);
    this.hasOutput ||= !this.error && !isOpening(payload);
  }

  private notePayload(payload: Fields): void {
    this.error ??= errorIn(payload);
    const answer = fieldsOf(payload.response ?? payload.message ?? payload);
    const usage = payload.usage ?? answer.usage ?? payload.usageMetadata;
    if (!usage) return;
    // Counts are running totals, and a later event may leave some out or null.
    Object.assign(this.reported, Object.fromEntries(Object.entries(usage).filter(([, value]) => value !== null)));
    this.hasCount = !OPENING_TYPE.test(textOf(payload.type));
    this.extras.tier = textOf(answer.service_tier) || undefined;
    this.extras.webSearches = listOf(answer.output).filter(({ type }) => type === "web_search_call").length;
  }
}
