// What an agent is told of its task.

import { LIMITS } from "../../../base/names.ts";
import type { AgentNode } from "../../../formats/graph/graph.ts";
import { clip } from "../../../graph/clip.ts";
import type { Input } from "../../../graph/run/input.ts";
import { pickProblem } from "./files.ts";

/** Leaves room for a profile's own words. */
const TASK_BYTES = LIMITS.promptBytes * 0.8;

/** The longest texts give way first. */
function fitted(task: unknown): string {
  for (let length = TASK_BYTES; ; length = Math.floor(length / 2)) {
    const json = JSON.stringify(task, (_key, value) => (typeof value === "string" ? clip(value, length) : value), 2);
    if (Buffer.byteLength(json) <= TASK_BYTES || length < 200) return json;
  }
}

export function briefFor({ id, output }: AgentNode, task: unknown, { conflicts, candidates }: Input): string {
  const opening = `You are the "${id}" step of a graph of agents. Nobody is there to answer questions.`;
  return [
    typeof task === "string" ? `${opening}\n\n${task}` : `${opening} Your task, as JSON:\n\n${fitted(task)}`,
    conflicts.length > 0 &&
      `The branches before you were merged, and conflict in: ${conflicts.join(", ")}. Resolve each so that both sides' intent holds, and leave no conflict markers. Where there are none, the later branch's version was kept, and git log shows the other.`,
    candidates &&
      `The files here are as they were before the candidates worked on them. The candidate that you pick is the one that is kept. Answer with a JSON object, in which ${pickProblem(candidates)}.`,
    output && `End with your answer as JSON that fits this schema:\n\n${JSON.stringify(output)}`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

export const correctionFor = (problems: string[]): string =>
  `That answer cannot be used:\n${problems.map((problem) => `- ${problem}`).join("\n")}\n\nAnswer again with only the corrected JSON.`;
