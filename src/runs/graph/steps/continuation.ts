// Sending a delegating graph's root back to work while the graph's check is unmet.

import { checkError, proofLines } from "../../../api/proof.ts";
import type { SentBack, TeamState } from "../../../api/supervisor-log.ts";
import { verifyChanges } from "../../../engine/checks/verify.ts";
import { describeMatch, holds, valueAt } from "../../../formats/graph/match.ts";
import { fillFacts } from "../../../formats/graph/note-facts.ts";
import type { Continuation } from "../../../formats/graph/schema.ts";
import { checkOf, taskOf } from "./check.ts";
import type { Step } from "./step.ts";

const NAMED_TESTS = 30;
const SHOWN_CHARACTERS = 2000;

/** One match of the check, or its command. */
type Part = { name: string; failure?: string };

type Verdict = Omit<SentBack, "cause" | "note">;

async function readCheck(
  { context, signal, state, template, visit }: Step,
  team: TeamState,
  result: unknown,
): Promise<Part[]> {
  const { flow } = visit.scope;
  const parts = (flow.check.when ?? []).map((match): Part => {
    const output: Record<string, unknown> = { [visit.node.id]: result };
    const document = match.node ? output[match.node] : output;
    const found = JSON.stringify(valueAt(document, match.pointer))?.slice(0, 200) ?? "nothing";
    return { name: describeMatch(match), failure: holds(match, document) ? undefined : `found ${found}` };
  });
  const request = checkOf(state.plan, flow);
  if (!request) return parts;
  const check = await verifyChanges({ ...context, signal }, template, team.head, request, { task: taskOf(state.plan) });
  const lines = [checkError(check).message, ...proofLines(check, NAMED_TESTS), check.output.slice(-SHOWN_CHARACTERS)];
  return [...parts, { name: request.command, failure: check.passed ? undefined : lines.join("\n").trim() }];
}

function noteFor(
  policy: Continuation,
  parts: Part[],
  verdict: Verdict,
  team: TeamState,
  owed = "not described",
): string {
  const { profile, reference } = policy;
  const { passed, failed, delivered } = verdict;
  const count = team.sentBack.length + 1;
  const settled = new Set(team.events).size;
  const counts = { failed: failed.length, total: parts.length, reads: count, continuation: count, settled, delivered };
  // No check of ours gives a score.
  const fill = (text = ""): string =>
    fillFacts(text, { ...counts, owed, composite: "unknown", threshold: "unknown" }).trim();
  function section(name: keyof typeof profile.headings, lines: (string | false | undefined)[]): string {
    const [heading, body] = [fill(profile.headings[name]), lines.filter(Boolean).join("\n")];
    return body && heading ? `## ${heading}\n${body}` : body;
  }

  const sections = [fill(profile.opening)];
  if (policy.failures === "verbatim") {
    const before = team.sentBack.at(-1);
    const changes = [
      ...passed.filter((name) => before?.failed.includes(name)).map((name) => `Now passes: ${name}`),
      ...failed.filter((name) => before?.passed.includes(name)).map((name) => `Now fails: ${name}`),
    ];
    sections.push(
      section(
        "failures",
        parts.map(({ name, failure }) => failure && `FAIL ${name}: ${failure}`),
      ),
      section("protected", passed),
      section("changed", [before && (changes.join("\n") || "The same parts fail as before.")]),
    );
  }
  if (policy.bar === "on") {
    const standing = parts.map(({ name, failure }) => `- ${name}: ${failure ? "fails" : "passes"}`);
    sections.push(section("bar", [fill(profile.barRule), ...standing, reference && `The reference: ${reference}`]));
  }
  sections.push(section("plan", [fill(profile.plan)]), section("rules", [fill(profile.rules)]));
  return sections.filter(Boolean).join("\n\n");
}

/** Undefined lets the result through to the graph's own check, which then has the last word. */
export async function sendBack(
  step: Step,
  policy: Continuation,
  team: TeamState,
  result: unknown,
): Promise<Omit<SentBack, "cause"> | undefined> {
  const isLate = (): boolean => Date.now() >= new Date(policy.deadline).getTime();
  if (isLate()) return undefined;
  const parts = await readCheck(step, team, result);
  const passed = parts.filter(({ failure }) => !failure).map(({ name }) => name);
  const failed = parts.filter(({ failure }) => failure).map(({ name }) => name);
  const before = team.sentBack.at(-1);
  const delivered = team.results.length;
  const isBest = team.sentBack.every((earlier) => earlier.passed.length < passed.length);
  const barren = !before || isBest || delivered > before.delivered ? 0 : before.barren + 1;
  if (failed.length === 0 || barren >= policy.maxBarren || isLate()) return undefined;
  const verdict = { passed, failed, delivered, barren };
  return { ...verdict, note: noteFor(policy, parts, verdict, team, step.visit.scope.flow.check.describe) };
}
