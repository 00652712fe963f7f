import type { Finding } from "../../../api/graph/dataset.ts";
import { shellQuote } from "../../../base/shell.ts";
import { columns, fields, formatCount, truncate } from "../../format.ts";
import { oneLine, sanitise } from "../../sanitise.ts";
import type { Style } from "../../terminal.ts";

export function findingLine({ id, subject, split, flaw }: Finding): string {
  const name = subject ? `${id} ${truncate(oneLine(subject), 50)}` : id;
  return oneLine(`${name}: ${flaw?.reason ?? split}`);
}

/** How many fell to each reason, with the output of the first that has any. */
export function datasetSummary(dir: string, cases: Finding[], dropped: Finding[], { dim, cyan }: Style): string {
  const byReason = [...Map.groupBy(dropped, ({ flaw }) => flaw?.reason ?? "")];
  const examples = byReason.flatMap(([, [first]]) =>
    first?.flaw?.output ? `${findingLine(first)}\n${dim(sanitise(first.flaw.output))}` : [],
  );
  const reasons = columns(byReason.map(([reason, { length }]) => [`  ${formatCount(length)}`, reason]));
  const splits = [...Map.groupBy(cases, ({ split }) => split)].map(([split, { length }]) => `${length} ${split}`);
  const figures = {
    Cases: splits.join(", ") || "none",
    Measure: cases.length > 0 ? cyan(oneLine(`tangle graph improve implement-review ${shellQuote(dir)}`)) : undefined,
  };
  return [...examples, dropped.length > 0 && `Not usable:\n${reasons}`, fields(figures, dim)]
    .filter(Boolean)
    .join("\n\n");
}
