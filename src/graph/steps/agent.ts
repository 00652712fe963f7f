import { laneClient } from "../../client/graph-runs.ts";
import { runPrompt } from "../../client/prompt.ts";
import { TangleError } from "../../contract/errors.ts";
import type { AgentNode } from "../../contract/graph/graph.ts";
import { usageOf } from "../../contract/usage.ts";
import { noCost, sumCosts } from "../../supervisor/state.ts";
import { findJson, schemaProblems } from "../answer.ts";
import type { Conversation } from "../run/entries.ts";
import { indexOf } from "../run/flow-index.ts";
import type { Seat } from "../seats.ts";
import { briefFor, correctionFor } from "./brief.ts";
import { filesAfter, type Input, inputOf, pickIn, pickProblem, taskFor } from "./files.ts";
import { attemptId, type Done, openBudgetFor, type Step, wasCutShort } from "./step.ts";
import { TurnTranscript } from "./transcript.ts";

const MAX_CORRECTIONS = 2;
const TURN_TIMEOUT_MS = 60 * 60_000;

type AgentStep = Step<AgentNode>;

interface Attempt {
  input: Input;
  seat: Seat;
  sandboxId: string;
  budgetId: string;
  sessionId: string;
}

/** Prose that merely quotes some JSON stays prose, unless the graph reads into it. */
function readAnswer(
  { visit }: AgentStep,
  { candidates }: Input,
  answer: string,
): { result: unknown; problems: string[] } {
  const { node, scope } = visit;
  const found = findJson(answer);
  const isRequired = Boolean(node.output || candidates);
  const isWanted = isRequired || indexOf(scope.flow).pointedAt.has(node.id);
  if (!found) return { result: answer, problems: isRequired ? ["It holds no JSON"] : [] };
  const result = isWanted || found.length >= answer.trim().length / 2 ? found.value : answer;
  const unpicked = candidates && !pickIn(result, candidates) ? [pickProblem(candidates)] : [];
  return { result, problems: [...(node.output ? schemaProblems(node.output, result) : []), ...unpicked] };
}

async function ask(step: AgentStep, attempt: Attempt, turn: number, text: string): Promise<string> {
  const { visit, outcome, attendant, seats } = step;
  const { seat, sandboxId, budgetId, sessionId } = attempt;
  const { label, ...terms } = seat;
  const timeoutMs = visit.node.timeoutMs ?? TURN_TIMEOUT_MS;
  const executionId = `${attemptId(step)}.${turn}`;
  const request = { text, executionId, sessionId, budgetId, timeoutMs, ...terms };
  const transcript = new TurnTranscript(text);
  const { result, failure } = await runPrompt(step.stoppable, sandboxId, request, (update) => {
    transcript.add(update);
    attendant.onUpdate?.(visit, update);
  });
  outcome.cost = sumCosts(outcome.cost ?? noCost(), { usage: result.usage ?? usageOf(), costUsd: result.costUsd });
  outcome.transcript = [...(outcome.transcript ?? []), ...transcript.finish(result)];
  const fault = failure ?? seats.noticeIn(result.response ?? "");
  if (fault) throw fault;
  return result.response ?? "";
}

async function converse(step: AgentStep, attempt: Attempt): Promise<Done> {
  const { visit, lane } = step;
  const { input, seat, sessionId } = attempt;
  let text = briefFor(visit.node, taskFor(visit, input), input);
  for (let turn = 0; ; turn++) {
    const { result, problems } = readAnswer(step, input, await ask(step, attempt, turn, text));
    if (problems.length === 0) {
      const isResumed = indexOf(visit.scope.flow).resumed.has(visit.node.id);
      const { changesId, conversationId: id } = await lane.checkpoint(isResumed ? sessionId : undefined);
      const conversation = id ? { id, sessionId, harness: seat.backend.type, seat: seat.label } : undefined;
      return { result, changesId: filesAfter(result, input, changesId), conversation };
    }
    if (turn === MAX_CORRECTIONS) {
      const what = `Its answer was still wrong after ${MAX_CORRECTIONS} corrections`;
      throw new TangleError("OUTPUT_INVALID", what, { cause: problems.join("; ") });
    }
    text = correctionFor(problems);
  }
}

/** The sandbox of an attempt whose turns the engine can replay. Any other is written off, with what it spent. */
async function salvage(step: AgentStep): Promise<string | undefined> {
  const found = await step.lane.settle();
  const turns = found?.turns.filter(({ id }) => id.startsWith(`${attemptId(step)}.`)) ?? [];
  if (turns.at(-1)?.completed) return found?.sandboxId;
  step.record({ type: "interrupted", visit: step.visit.id, cost: turns.reduce(sumCosts, noCost()) });
  return undefined;
}

function conversationFor({ visit, attendant }: AgentStep, seat: Seat): Conversation | undefined {
  const earlier = visit.resumes?.finished?.conversation;
  if (!earlier || earlier.harness === seat.backend.type) return earlier;
  attendant.onNote?.(
    visit,
    `${seat.backend.type} cannot continue ${earlier.harness}'s conversation, so it starts a new one`,
  );
  return undefined;
}

export async function runAgentStep(step: AgentStep): Promise<Done> {
  const { state, visit, seats, signal, outcome } = step;
  const input = await inputOf(step);
  const budgetId = await openBudgetFor(step);
  const onWait = (until: Date): void => step.record({ type: "limited", visit: visit.id, until: until.toISOString() });
  for (let sandboxId = wasCutShort(step) ? await salvage(step) : undefined; ; sandboxId = undefined) {
    const preferred = sandboxId ? state.effortOf(visit.id).seat : visit.resumes?.finished?.conversation?.seat;
    const seat = await seats.take(visit.node, { preferred, signal, onWait });
    const conversation = conversationFor(step, seat);
    if (!sandboxId) {
      await step.begin(seat.label);
      const wanted = { changesId: input.changesId, conversationId: conversation?.id };
      ({ sandboxId } = await laneClient(step.stoppable, state.id, visit.lane).prepare(wanted));
    }
    try {
      return await converse(step, {
        input,
        seat,
        sandboxId,
        budgetId,
        sessionId: conversation?.sessionId ?? attemptId(step),
      });
    } catch (thrown) {
      const failure = TangleError.from(thrown);
      if (signal.aborted || !(await seats.recover(visit.node, seat, failure))) {
        // Unfinished work may still be worth a look.
        outcome.changesId = (await step.lane.checkpoint().catch(() => undefined))?.changesId;
        if (failure.code !== "BUDGET_EXHAUSTED") throw failure;
        throw TangleError.fromWire({ ...failure.toWire(), details: { item: step.budgets.itemOf(visit.scope) } });
      }
      step.record({ type: "interrupted", visit: visit.id, ...outcome, error: failure.toWire() });
      Object.assign(outcome, { cost: undefined, transcript: undefined });
    }
  }
}
