// Which of several attempts at one task is the best, and why.
import type { PromptResult } from "../../api/prompt.ts";
import { filesToReview } from "../../api/proof.ts";
import { plural } from "../../base/format.ts";

type Attempt = Pick<PromptResult, "success" | "verification" | "changes" | "costUsd">;

const linesOf = ({ changes }: Attempt): number => (changes?.additions ?? 0) + (changes?.deletions ?? 0);

/** In order of weight. A higher score is better. */
const MERITS: { score(attempt: Attempt): number; reason(best: Attempt): string }[] = [
  {
    score: ({ verification }) => -filesToReview(verification).length,
    reason: () => "changed the fewest protected files",
  },
  {
    score: ({ verification }) => verification?.tests?.fixed.count ?? 0,
    reason: ({ verification }) => `fixed the most tests (${verification?.tests?.fixed.count})`,
  },
  {
    score: ({ verification }) => Number(verification?.newTests?.failOnOriginal ?? 0),
    reason: () => "has tests that fail on the original code",
  },
  {
    score: (attempt) => -linesOf(attempt),
    reason: (best) => `has the smallest diff (${plural(linesOf(best), "line")})`,
  },
  { score: ({ costUsd }) => -(costUsd ?? Number.POSITIVE_INFINITY), reason: () => "cost the least" },
];

/** Only one that passed its check can be the best. */
export function bestOf<One extends Attempt>(attempts: One[]): { best: One; reason: string } | undefined {
  const passed = attempts.filter(({ success, verification }) => success && verification?.passed);
  const among = `Of the ${passed.length} that passed the check, it`;
  let left = passed;
  if (left.length <= 1) return left[0] && { best: left[0], reason: "It alone passed the check" };
  const reasons: string[] = [];
  for (const { score, reason } of MERITS) {
    const top = Math.max(...left.map(score));
    const leading = left.filter((one) => score(one) === top);
    if (leading.length < left.length) reasons.push(reason(leading[0] as One));
    left = leading;
  }
  return {
    best: left[0] as One,
    reason: `${among} ${reasons.join(", and then ") || "is the first, as they are alike"}`,
  };
}
