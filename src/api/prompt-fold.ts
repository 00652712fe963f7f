// Folds the events of a prompt stream into one result, in the client and in the engine alike. No I/O.

import { TangleError } from "../base/errors.ts";
import { errorFromBody } from "./error-body.ts";
import type { Part, PromptResult, ToolState, TurnEvent } from "./prompt.ts";
import { checkError, receiptOf } from "./proof.ts";
import { type Usage, usageOf } from "./usage.ts";

/** The stream as a watcher wants it: only new text, and each tool call once. Other events pass through. */
export type PromptUpdate =
  | { event: "text"; data: { text: string; startsPart: boolean } }
  | { event: "tool.called" | "tool.failed"; data: { tool: string; state: ToolState } }
  | Exclude<TurnEvent, { event: "token" | "message.part.updated" }>;

export interface PromptOutcome {
  result: PromptResult;
  /** Present unless it succeeded. */
  failure?: TangleError;
}

const AGENT_FAILED = { code: "AGENT_FAILED", message: "The agent did not finish" } as const;
const hasFailed = (status?: ToolState["status"]): boolean => status === "error" || status === "failed";

/** Other servers have other names for the two main counts. */
function readUsage(reported: Partial<Usage> & Record<string, number | undefined>): Usage {
  return usageOf({
    ...reported,
    inputTokens: reported.inputTokens ?? reported.tokensIn ?? reported.prompt_tokens,
    outputTokens: reported.outputTokens ?? reported.tokensOut ?? reported.completion_tokens,
  });
}

const STATUS_BY_CODE: Readonly<Record<string, PromptResult["status"]>> = {
  AWAITING_QUESTION: "awaiting_question",
  APPROVAL_REQUIRED: "blocked_on_approval",
  BUDGET_EXHAUSTED: "budget_exhausted",
};

export function withFailure(result: PromptResult, failure: TangleError): PromptOutcome {
  const { code: errorCode, summary: error } = failure;
  const approval = failure.advice.details?.approval as PromptResult["approval"];
  const status = STATUS_BY_CODE[errorCode] ?? "failed";
  return { result: { ...result, success: false, status, error, errorCode, ...(approval && { approval }) }, failure };
}

export class PromptFold {
  /** The stream's last event has come. */
  done = false;
  private failure?: TangleError;
  private readonly known: Partial<PromptResult> = {};
  private readonly warnings: string[] = [];
  private readonly texts = new Map<string, string>();
  private readonly tools = new Map<string, PromptResult["toolInvocations"][number]>();
  /** A server may send the same text both as tokens and as parts; whichever comes first is used. */
  private textSource?: "token" | "part";

  constructor(private readonly onUpdate: (update: PromptUpdate) => void = () => {}) {}

  add(update: TurnEvent): void {
    const { event, data } = update;
    if (event === "token") {
      this.addText("token", "", data.delta ?? data.value ?? "");
    } else if (event === "message.part.updated") {
      this.addPart(data.part, data.delta);
    } else {
      this.record(update);
      this.onUpdate(update);
    }
  }

  /** `cutShort` is the failure to report if the stream gave no verdict. */
  finish(facts: Pick<PromptResult, "sandboxId" | "executionId" | "durationMs">, cutShort: TangleError): PromptOutcome {
    const result: PromptResult = {
      success: true,
      status: "success",
      ...facts,
      costUsd: null,
      ...this.known,
      response: this.known.response || [...this.texts.values()].join("\n\n"),
      toolInvocations: [...this.tools.values()],
      warnings: this.warnings,
    };
    const { verification, harness: agent, model, usage, costUsd } = result;
    if (verification)
      result.receipt = receiptOf(verification, { agent, model, totalTokens: usage?.totalTokens, costUsd });
    // Other servers send the question with no error after it.
    const unanswered =
      result.question &&
      new TangleError("AWAITING_QUESTION", "The agent asked a question", { cause: result.question.title });
    const failure = this.failure ?? unanswered ?? (this.done ? undefined : cutShort);
    return failure ? withFailure(result, failure) : { result };
  }

  private record({ event, data }: TurnEvent): void {
    const { known } = this;
    if (event === "execution.started") {
      Object.assign(known, { sessionId: data.sessionId, harness: data.backend?.harness, model: data.backend?.model });
    } else if (event === "warning") {
      this.warnings.push(data.message);
    } else if (event === "interaction") {
      if (data.request?.kind === "question") known.question = data.request;
    } else if (event === "changes") {
      known.changes = data;
    } else if (event === "verify.completed") {
      known.verification = data;
    } else if (event === "verify.retry") {
      // The agent goes on changing the files, so that verdict is no longer about them.
      Object.assign(known, { verification: undefined, retries: data.retry });
    } else if (event === "result") {
      const usage = data.tokenUsage ?? (data as { usage?: Usage }).usage;
      known.usage = usage && readUsage({ ...usage });
      known.response = data.finalText;
      known.sessionId = data.metadata?.sessionId ?? known.sessionId;
      known.traceId = data.metadata?.traceId;
    } else if (event === "error") {
      this.failure ??= errorFromBody(data, AGENT_FAILED);
    } else if (event === "done") {
      this.done = true;
      known.costUsd = data.totalCostUsd ?? null;
      known.costEstimated = data.costEstimated;
      if (data.status !== "completed") this.failure ??= errorFromBody(data, AGENT_FAILED);
      if (known.verification?.passed === false) this.failure ??= checkError(known.verification);
    }
  }

  private addPart(part: Part, delta: string | undefined): void {
    if (part.type === "text") {
      const before = this.texts.get(part.id) ?? "";
      if (delta !== undefined) this.addText("part", part.id, delta);
      else if (part.text.startsWith(before)) this.addText("part", part.id, part.text.slice(before.length));
      else this.texts.set(part.id, part.text);
    } else if (part.type === "tool") {
      const { id, tool, state } = part;
      const before = this.tools.get(id);
      const input = state.input ?? before?.input;
      this.tools.set(id, { tool, status: state.status, input, output: state.output ?? state.error });
      // A pending call's input is still being written.
      const isNew = state.status !== "pending" && (before?.status ?? "pending") === "pending";
      if (isNew) this.onUpdate({ event: "tool.called", data: { tool, state: { ...state, input } } });
      if (hasFailed(state.status) && !hasFailed(before?.status))
        this.onUpdate({ event: "tool.failed", data: { tool, state } });
    }
  }

  private addText(source: "token" | "part", id: string, text: string): void {
    if (text === "") return;
    this.textSource ??= source;
    if (this.textSource !== source) return;
    const before = this.texts.get(id);
    this.texts.set(id, (before ?? "") + text);
    this.onUpdate({ event: "text", data: { text, startsPart: before === undefined } });
  }
}
