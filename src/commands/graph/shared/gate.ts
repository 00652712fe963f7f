// Asking a gate's question on the terminal.

import { stringify } from "yaml";
import { clip } from "../../../base/format.ts";
import { answerTo } from "../../../cli/ask.ts";
import { printNote, writeText } from "../../../cli/output.ts";
import { status } from "../../../cli/progress.ts";
import { oneLine, sanitise } from "../../../cli/sanitise.ts";
import { STDERR, styleFor } from "../../../cli/terminal.ts";
import { colourPatch, diffstat, paletteOf } from "../../../cli/views/changes.ts";
import { call } from "../../../client/call.ts";
import { readPatch } from "../../../client/changes.ts";
import type { Client } from "../../../client/client.ts";
import type { GateAnswer } from "../../../graph/run/request.ts";
import { knownInput, type RunState, taskFor } from "../../../graph/run/state.ts";

const SHOWN_TEXT_LENGTH = 1500;
const SHOWN_DIFF_LINES = 80;
const LISTED_FILES = 30;
const WHOLE_DIFF = -1;

function showEvidence(task: unknown): void {
  const { from, evidence, ...rest } = (task ?? {}) as {
    from?: { node?: string; result?: unknown; nodes?: object };
    evidence?: object;
  };
  const results = { ...evidence, ...from?.nodes, ...(from?.node && "result" in from && { [from.node]: from.result }) };
  const shown = from ? { ...results, ...rest } : task;
  const shorten = (_key: unknown, value: unknown): unknown =>
    typeof value === "string" ? clip(sanitise(value).trim(), SHOWN_TEXT_LENGTH) || undefined : value;
  const text = stringify(shown, shorten, { aliasDuplicateObjects: false })?.trim();
  if (text && text !== "{}") printNote(`\n${sanitise(clip(text, 10 * SHOWN_TEXT_LENGTH))}`);
}

export async function askGate(
  client: Client,
  state: RunState,
  visitId: string,
  signal: AbortSignal,
): Promise<Omit<GateAnswer, "gate"> | undefined> {
  const visit = state.walk.visits.get(visitId);
  const input = visit && knownInput(state, visit);
  if (visit?.node.kind !== "gate" || !input) return undefined;
  const gate = visit.node;
  const { changesId, conflicts } = input;
  const [{ select, text }, changes] = await Promise.all([
    import("@clack/prompts"),
    call(client, "GET /v1/changes/{id}", { params: { id: changesId } }),
  ]);
  const style = styleFor(STDERR);
  const terminal = { output: process.stderr, signal };
  // A question that the run withdraws is no Ctrl-C.
  const reply = <Answer>(question: Promise<Answer>): Promise<Exclude<Answer, symbol>> =>
    answerTo(question.finally(() => signal.throwIfAborted()));
  const showDiff = async (): Promise<void> => {
    for await (const part of colourPatch(readPatch(client, changes), paletteOf(style))) writeText(STDERR, part);
  };
  signal.throwIfAborted();
  const { item } = visit.scope;
  if (item) showEvidence({ gate: visit.id, item: item.mapping.items[item.index] });
  showEvidence(taskFor(visit, input));
  const isLong = changes.additions + changes.deletions + 5 * changes.files.length > SHOWN_DIFF_LINES;
  if (changes.files.length > 0) printNote("");
  if (!isLong) await showDiff();
  printNote(
    changes.files.length > 0 ? `\n${diffstat(changes, style, LISTED_FILES)}` : style.dim("\nNo files have changed."),
  );
  if (conflicts.length > 0) status.warn(`These still hold conflicts: ${conflicts.join(", ")}`);

  const options = gate.choices.map((choice, value) => ({ value, label: oneLine(choice) }));
  if (isLong) options.push({ value: WHOLE_DIFF, label: "(show the whole diff)" });
  for (;;) {
    const choice = gate.choices[await reply(select({ message: sanitise(gate.question), options, ...terminal }))];
    if (choice === undefined) await showDiff();
    else if (!gate.explain?.includes(choice)) return { choice };
    else {
      const note = await reply(text({ message: "What should the next step know?", ...terminal }));
      return { choice, note: note || undefined };
    }
  }
}
