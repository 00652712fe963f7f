import { createParser } from "eventsource-parser";
import { tokenCount, type Usage, usageOf } from "../../api/usage.ts";
import { LIMITS, type ModelApi } from "../../base/names.ts";
import { tryRead } from "../../base/try-read.ts";
import { usageFrom } from "../../harnesses/claude-code/reader.ts";

interface InputDetails {
  cached_tokens?: number;
  cache_write_tokens?: number;
}

/** What is read here of the three APIs' usage objects. */
interface ReportedUsage {
  input_tokens?: number;
  output_tokens?: number;
  cache_creation?: { ephemeral_1h_input_tokens?: number };
  prompt_tokens?: number;
  completion_tokens?: number;
  input_tokens_details?: InputDetails;
  prompt_tokens_details?: InputDetails;
  output_tokens_details?: { reasoning_tokens?: number };
  completion_tokens_details?: { reasoning_tokens?: number };
}

interface Payload {
  type?: string;
  usage?: ReportedUsage;
  message?: { usage?: ReportedUsage };
  response?: { usage?: ReportedUsage };
}

export interface Reading {
  usage: Usage;
  /** The part of the cache writes that is kept for an hour, and costs more. */
  longCacheWrites: number;
  /** The provider gave its closing count. Without it the call used at least `usage`. */
  complete: boolean;
}

const CLOSING_EVENT = /^\[DONE]$|"finish_reason":\s*"|"type":\s*"(message_stop|response\.(completed|incomplete))"/;

/** A whole answer has one of these, unlike the JSON that a proxy or a wrong address sends. */
const ANSWER_FIELD = /"(content|choices|output|usage)":/;

/** Quotes in a model's text are escaped, so only the answer's own fields match. */
const TOOL_CALL =
  /"type":\s*"(tool_use|(function|custom_tool|local_shell|shell|apply_patch)_call)"|"tool_calls":\s*\[\s*\{/;

const ERROR_EVENT = /"error":\s*\{|"type":\s*"error"/;

function normalise(api: ModelApi, reported: ReportedUsage): Usage {
  if (api === "messages") return usageFrom(reported);
  // OpenAI counts cached tokens inside the input.
  const details = reported.input_tokens_details ?? reported.prompt_tokens_details;
  const cache = usageOf({
    cacheReadInputTokens: details?.cached_tokens,
    cacheCreationInputTokens: details?.cache_write_tokens,
  });
  return usageOf({
    ...cache,
    inputTokens: tokenCount(reported.input_tokens ?? reported.prompt_tokens) - cache.totalTokens,
    outputTokens: reported.output_tokens ?? reported.completion_tokens,
    reasoningTokens: (reported.output_tokens_details ?? reported.completion_tokens_details)?.reasoning_tokens,
  });
}

/** Reads the usage out of one response as its bytes go by. */
export class Meter {
  private readonly decoder = new TextDecoder();
  private readonly events = createParser({ onEvent: ({ data }) => this.note(data) });
  private readonly reported: ReportedUsage = {};
  private wholeBody = "";
  private complete = false;
  /** When the latest bytes came. */
  heardAt = performance.now();
  /** The answer came to its end, with or without a count. Known after `read`. */
  finished = false;
  /** What the provider sent instead of an answer, such as an error event or a web page. */
  complaint = "";

  constructor(
    private readonly api: ModelApi,
    private readonly streamed: boolean,
    /** Called before the agent is sent the first of the answer's tool calls. */
    private onToolCall?: () => void,
  ) {}

  feed(bytes: Uint8Array): void {
    this.heardAt = performance.now();
    const text = this.decoder.decode(bytes, { stream: true });
    if (this.streamed) this.events.feed(text);
    else if (this.wholeBody.length < LIMITS.inputFileBytes) {
      this.wholeBody += text;
      this.noteToolCall(this.wholeBody.slice(-text.length - 100));
    }
  }

  private noteToolCall(json: string): void {
    if (!this.onToolCall || !TOOL_CALL.test(json)) return;
    this.onToolCall();
    this.onToolCall = undefined;
  }

  read(): Reading {
    if (this.streamed) this.events.feed("\n\n");
    else this.note(this.wholeBody);
    const usage = normalise(this.api, this.reported);
    const longCacheWrites = tokenCount(this.reported.cache_creation?.ephemeral_1h_input_tokens);
    return { usage, longCacheWrites, complete: this.complete };
  }

  private note(json: string): void {
    this.noteToolCall(json);
    this.finished ||= this.streamed
      ? CLOSING_EVENT.test(json)
      : json.trimEnd().endsWith("}") && ANSWER_FIELD.test(json);
    if (!this.streamed || ERROR_EVENT.test(json)) this.complaint = json.trim().slice(0, 300);
    if (!json.includes('"usage"')) return;
    const payload: Payload | undefined = tryRead(() => JSON.parse(json));
    const usage = payload?.usage ?? payload?.message?.usage ?? payload?.response?.usage;
    if (!usage) return;
    // Counts are running totals, and a later event may leave some out or null.
    Object.assign(this.reported, Object.fromEntries(Object.entries(usage).filter(([, value]) => value !== null)));
    this.complete = payload?.type !== "message_start";
  }
}
