// The turns that led to some changes. They are noted with the changes, which may outlive their sandbox.
import { type About, type PastTurn, type Topic, titleOf } from "../../api/about.ts";
import { clip } from "../../base/format.ts";
import type { ChangesRecord, SandboxRecord, Store } from "../store/store.ts";

const MAX_TURNS = 12;
const MAX_ANSWER_CHARACTERS = 4000;
/** Their turns are parts of a plan, and their prompts are not the user's. */
const SPEAKS_FOR_ITSELF = ["supervise", "graph"];

/** The first, which names the work, and the latest. */
export function turnsIn({ executions, sessions, runs }: Store, { id, inherited }: SandboxRecord): PastTurn[] {
  const own = executions.where("sandboxId", id).flatMap(({ topic, runId = "", ...execution }): PastTurn[] => {
    if (!topic || SPEAKS_FOR_ITSELF.includes(runs.get(runId)?.kind ?? "")) return [];
    const { harness: agent, model } = sessions.get(`${id}/${execution.sessionId}`) ?? {};
    return [{ id: execution.id, ...topic, answer: clip(execution.response, MAX_ANSWER_CHARACTERS), agent, model }];
  });
  const turns = [...(inherited?.turns ?? []), ...own];
  return turns.filter((_, at) => at === 0 || at > turns.length - MAX_TURNS);
}

export function aboutChanges(store: Store, record: ChangesRecord): About {
  const { sandboxId, madeIn = sandboxId, runId } = record;
  const sandbox = store.sandboxes.get(madeIn);
  const run = store.runs.get(runId ?? sandbox?.runId ?? "");
  const turns = record.turns ?? (sandbox ? turnsIn(store, sandbox) : []);
  const about = { lineage: sandbox?.inherited?.lineage ?? madeIn, carried: sandbox?.inherited?.paths ?? [], turns };
  if (!run || (turns.length > 0 && !SPEAKS_FOR_ITSELF.includes(run.kind))) return about;
  const { agent, model } = store.usage.authorOf(run.id);
  const { topic } = (run.spec ?? {}) as { topic?: Topic };
  const answer = clip(run.answer ?? "", MAX_ANSWER_CHARACTERS);
  const whole = { id: run.id, ...topic, title: titleOf(topic?.title ?? run.task), answer, agent, model };
  return { ...about, turns: [whole, ...turns] };
}
