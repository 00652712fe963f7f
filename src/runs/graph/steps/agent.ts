// A visit to an agent: its brief, its turns, and correcting an answer that does not fit.

import type { TranscriptLine } from "../../../api/graph/report.ts";
import type { PromptResult } from "../../../api/prompt.ts";
import type { PromptUpdate } from "../../../api/prompt-fold.ts";
import { noCost, sumCosts, usageOf } from "../../../api/usage.ts";
import { TangleError } from "../../../base/errors.ts";
import { clip } from "../../../base/format.ts";
import { LIMITS } from "../../../base/names.ts";
import { checkNotice } from "../../../engine/checks/prompts.ts";
import type { SandboxRecord } from "../../../engine/store/store.ts";
import { type AgentNode, indexOf } from "../../../formats/graph/graph.ts";
import { findJson, resultIn } from "../../../graph/answer.ts";
import type { Conversation, Drafted } from "../../../graph/run/entries.ts";
import { type Input, taskFor } from "../../../graph/run/state.ts";
import type { ResolvedSeat } from "../../../graph/seats/resolver.ts";
import { runTurn } from "../../turn.ts";
import { checkAgainstSchema } from "../schema-check.ts";
import {
  attemptId,
  type Done,
  filesAfter,
  inputOf,
  keepUnfinished,
  openBudgetFor,
  pickIn,
  pickProblem,
  recordWait,
  type Step,
  wasCutShort,
} from "./step.ts";

/** Leaves room for a profile's own words. */
const TASK_BYTES = LIMITS.promptBytes * 0.8;

/** The task as JSON that fits in a prompt. The longest texts are shortened first. */
export function fitted(task: unknown): string {
  for (let length = TASK_BYTES; ; length = Math.floor(length / 2)) {
    const json = JSON.stringify(task, (_key, value) => (typeof value === "string" ? clip(value, length) : value), 2);
    if (Buffer.byteLength(json) <= TASK_BYTES || length < 200) return json;
  }
}

function briefFor({ visit, state }: AgentStep, input: Input): string {
  const [{ id, output }, { conflicts, candidates }] = [visit.node, input];
  const task = taskFor(visit, input);
  const { command } = visit.scope.flow.check;
  const opening = `You are the "${id}" step of a graph of agents. Nobody is there to answer questions.`;
  const parts = [
    typeof task === "string" ? `${opening}\n\n${task}` : `${opening} Your task, as JSON:\n\n${fitted(task)}`,
    conflicts.length > 0 &&
      `The branches before you were merged, and conflict in: ${conflicts.join(", ")}. Resolve each so that both sides' intent holds, and leave no conflict markers. Where there are none, the later branch's version was kept, and git log shows the other.`,
    candidates &&
      `The files here are as they were before the candidates worked on them. The candidate that you pick is the one that is kept. Answer with a JSON object, in which ${pickProblem(candidates)}.`,
    command && checkNotice({ ...command, ...state.plan.protection }, "When the graph ends"),
    output && `End with your answer as JSON that fits this schema:\n\n${JSON.stringify(output)}`,
  ];
  return parts.filter(Boolean).join("\n\n");
}

export const correctionFor = (problems: string[]): string =>
  `That answer cannot be used:\n${problems.map((problem) => `- ${problem}`).join("\n")}\n\nAnswer again with only the corrected JSON.`;

const TEXT_LENGTH = 20_000;
const TOOL_LENGTH = 2000;
const MAX_LINES = 200;

/** One turn, short enough to keep in the log. */
class TurnTranscript {
  constructor(private readonly lines: TranscriptLine[]) {}

  add({ event, data }: PromptUpdate): void {
    const last = this.lines.at(-1);
    if (event === "tool.called") {
      const input = clip(JSON.stringify(data.state.input) ?? "", TOOL_LENGTH);
      this.lines.push({ type: "tool", tool: data.tool, input });
    } else if (event === "text") {
      if (last?.type === "text" && !data.startsPart) last.text += data.text;
      else this.lines.push({ type: "text", text: data.text });
    }
  }

  finish({ toolInvocations }: PromptResult): TranscriptLine[] {
    const calls = toolInvocations.filter(({ status }) => status !== "pending").values();
    const lines = this.lines.map((line): TranscriptLine => {
      if (line.type !== "tool") return { ...line, text: clip(line.text, TEXT_LENGTH) };
      const { output, status } = calls.next().value ?? {};
      const failed = status === "error" || status === "failed";
      return { ...line, output: output && clip(output, TOOL_LENGTH), failed };
    });
    const extra = lines.length - MAX_LINES;
    return extra > 0
      ? lines.toSpliced(MAX_LINES / 2, extra, { type: "text", text: `[${extra} entries left out]` })
      : lines;
  }
}

const MAX_CORRECTIONS = 2;
const ACTIVITY_LENGTH = 300;
const TURN_TIMEOUT_MS = 60 * 60_000;

type AgentStep = Step<AgentNode>;

interface Attempt {
  input: Input;
  seat: ResolvedSeat;
  sandbox: SandboxRecord;
  budgetId: string;
  sessionId: string;
  draft?: Drafted;
}

async function readAnswer(
  { visit, signal }: AgentStep,
  { candidates }: Input,
  answer: string,
): Promise<{ result: unknown; problems: string[] }> {
  const { node, scope } = visit;
  const found = findJson(answer);
  const isRequired = Boolean(node.output || candidates);
  const isWanted = isRequired || indexOf(scope.flow).pointedAt.has(node.id);
  if (!found) return { result: answer, problems: isRequired ? ["It holds no JSON"] : [] };
  const result = resultIn(answer, isWanted, found);
  const unpicked = candidates && !pickIn(result, candidates) ? [pickProblem(candidates)] : [];
  return {
    result,
    problems: [...(node.output ? await checkAgainstSchema(node.output, result, signal) : []), ...unpicked],
  };
}

async function ask(step: AgentStep, attempt: Attempt, turn: number, text: string): Promise<string> {
  const { context, signal, visit, run, outcome } = step;
  const { seat, sandbox, budgetId, sessionId } = attempt;
  const { label, ...terms } = seat;
  const timeoutMs = visit.node.timeoutMs ?? TURN_TIMEOUT_MS;
  const executionId = `${attemptId(step)}.${turn}`;
  const request = { text, executionId, sessionId, budgetId, timeoutMs, ...terms };
  const transcript = new TurnTranscript([{ type: "prompt", text }]);
  function onUpdate(update: PromptUpdate): void {
    transcript.add(update);
    const { event, data } = update;
    if (event === "warning") run.warn(`${visit.id}: ${data.message}`);
    if (event !== "tool.called") return;
    const activity = `${data.tool} ${JSON.stringify(data.state.input)}`.slice(0, ACTIVITY_LENGTH).toWellFormed();
    run.log({ event: "visit.activity", data: { visit: visit.id, text: activity } });
  }
  const { result, failure } = await runTurn({ ...context, signal, hasSeats: true }, sandbox, request, { onUpdate });
  outcome.cost = sumCosts(outcome.cost ?? noCost(), { usage: result.usage ?? usageOf(), costUsd: result.costUsd });
  outcome.transcript = [...(outcome.transcript ?? []), ...transcript.finish(result)];
  if (failure) throw failure;
  return result.response ?? "";
}

async function converse(step: AgentStep, attempt: Attempt): Promise<Done> {
  const { visit, sandbox, outcome } = step;
  const { input, seat, sessionId, draft } = attempt;
  async function save(midway: boolean): Promise<Pick<Drafted, "changesId" | "conversation">> {
    const { changesId, conversationId } = await sandbox.checkpoint(sessionId, midway);
    const conversation = { id: conversationId as string, sessionId, harness: seat.backend.type, seat: seat.label };
    return { changesId, conversation };
  }
  let text = draft ? correctionFor(draft.problems) : briefFor(step, input);
  outcome.transcript = draft?.transcript;
  for (let turn = draft?.turns ?? 0; ; turn++) {
    const { result, problems } = await readAnswer(step, input, await ask(step, attempt, turn, text));
    if (problems.length === 0) {
      const isResumed = indexOf(visit.scope.flow).resumed.has(visit.node.id);
      const saved = await (isResumed ? save(false) : sandbox.checkpoint());
      return { ...saved, result, changesId: filesAfter(result, input, saved.changesId) };
    }
    if (turn === MAX_CORRECTIONS) {
      const what = `Its answer was still wrong after ${MAX_CORRECTIONS} corrections`;
      throw new TangleError("OUTPUT_INVALID", what, { cause: problems.join("; ") });
    }
    step.record({ type: "drafted", visit: visit.id, ...outcome, ...(await save(true)), problems, turns: turn + 1 });
    outcome.cost = undefined;
    text = correctionFor(problems);
  }
}

/**
 * After a kill: the attempt's sandbox if its last turn had answered, so that the engine can replay that turn for free.
 * Otherwise the attempt is logged as interrupted, with what it spent.
 */
async function salvage(step: AgentStep): Promise<SandboxRecord | undefined> {
  const { context, state, visit } = step;
  const sandbox = await step.sandbox.reclaim();
  const turns = sandbox ? context.store.executions.where("sandboxId", sandbox.id) : [];
  const prefix = `${attemptId(step)}.`;
  const counted = state.workOn(visit.id).draft?.turns ?? 0;
  const turn = turns.findLast(({ id }) => id.startsWith(prefix) && Number(id.slice(prefix.length)) >= counted);
  if (turn?.status === "completed" || (turn?.status === "interrupted" && turn.answered)) return sandbox;
  step.record({ type: "interrupted", visit: visit.id, cost: turn && sumCosts(noCost(), turn) });
  return undefined;
}

function conversationFor({ visit, run }: AgentStep, seat: ResolvedSeat): Conversation | undefined {
  const earlier = visit.resumes?.finished?.conversation;
  if (!earlier || earlier.harness === seat.backend.type) return earlier;
  const text = `${seat.backend.type} cannot continue ${earlier.harness}'s conversation, so it starts a new one`;
  run.log({ event: "visit.note", data: { visit: visit.id, text } });
  return undefined;
}

export async function runAgentStep(step: AgentStep): Promise<Done> {
  const { state, visit, seats, signal, outcome } = step;
  const input = await inputOf(step);
  const budgetId = await openBudgetFor(step);
  if (!budgetId) return undefined;
  const work = state.workOn(visit.id);
  const onWait = (until: Date): void => recordWait(step, until);
  for (let sandbox = wasCutShort(step) ? await salvage(step) : undefined; ; sandbox = undefined) {
    const preferred = sandbox ? work.seat : (work.draft ?? visit.resumes?.finished)?.conversation?.seat;
    const seat = await seats.take(visit.node, { preferred, signal, onWait });
    const draft = work.draft?.conversation.harness === seat.backend.type ? work.draft : undefined;
    const conversation = draft?.conversation ?? conversationFor(step, seat);
    if (!sandbox) {
      step.begin(seat.label);
      sandbox = await step.sandbox.prepare(signal, (draft ?? input).changesId, conversation?.id);
    }
    const sessionId = conversation?.sessionId ?? attemptId(step);
    try {
      return await converse(step, { input, seat, sandbox, budgetId, sessionId, draft });
    } catch (thrown) {
      const failure = TangleError.from(thrown);
      if (failure.code === "BUDGET_EXHAUSTED") failure.advice.details = { item: step.budgets.itemOf(visit.scope) };
      if (signal.aborted || !(await seats.recover(visit.node, seat, failure))) return keepUnfinished(step, failure);
      step.record({ type: "interrupted", visit: visit.id, ...outcome, error: failure.toWire() });
      outcome.cost = undefined;
    }
  }
}
