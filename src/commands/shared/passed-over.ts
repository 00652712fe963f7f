// Saying which commits or cases were no use as tasks, and why.
import type { Flaw } from "../../api/verification.ts";
import { columns, formatCount, truncate } from "../../cli/format.ts";
import { oneLine, sanitise } from "../../cli/sanitise.ts";

/** A commit or a case that was looked at. With no flaw it is fit to measure on. */
export interface Finding {
  id: string;
  subject?: string;
  split?: string;
  flaw?: Flaw;
}

export function findingLine({ id, subject, split = "suits", flaw }: Finding): string {
  const name = subject ? `${id} ${truncate(oneLine(subject), 50)}` : id;
  return oneLine(`${name}: ${flaw?.reason ?? split}`);
}

/** How many fell to each reason, and for each reason the output of its first. */
export function tallyFlaws(
  dropped: Finding[],
  dim: (text: string) => string = String,
): { reasons: string; examples: string[] } {
  const byReason = [...Map.groupBy(dropped, ({ flaw }) => flaw?.reason ?? "")];
  return {
    reasons: columns(byReason.map(([reason, { length }]) => [`  ${formatCount(length)}`, reason])),
    examples: byReason.flatMap(([, [first]]) =>
      first?.flaw?.output ? `${findingLine(first)}\n${dim(sanitise(first.flaw.output))}` : [],
    ),
  };
}
