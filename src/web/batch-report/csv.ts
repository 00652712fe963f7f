import type { BatchDocument } from "../../api/batch/result.ts";
import { proofLines } from "../../api/proof.ts";
import { printable } from "../text.ts";

/** Excel's limit for a cell. */
const MAX_CELL_CHARACTERS = 32_000;

const COLUMNS = [
  ...(["taskId", "backendId", "backendType", "rep", "status", "durationMs", "retries"] as const),
  ...(["inputTokens", "outputTokens", "totalTokens", "costUsd", "filesChanged", "additions", "deletions"] as const),
  ...(["errorCode", "error", "response", "proved"] as const),
];

function cell(value: string | number | null | undefined): string {
  if (typeof value !== "string") return String(value ?? "");
  // A spreadsheet runs what starts like a formula, quoted or not. Set to other separators, it also splits at them.
  const text = printable(value.slice(0, MAX_CELL_CHARACTERS)).replace(
    /^(?=\s*[=+\-@＝＋－＠])|(?<=[;\t\n]"*)(?=[=@])/g,
    "'",
  );
  return /[",;\t\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function* csvReport({ results }: BatchDocument): Generator<string> {
  // Without the byte order mark, Excel does not read UTF-8.
  yield `\ufeff${COLUMNS.join(",")}\r\n`;
  for (const { usage, changes, costUsd: usd, ...result } of results) {
    const costUsd = usd && Number(usd.toFixed(6));
    const proved = result.verification && proofLines(result.verification).join(". ");
    const row = { proved, ...result, ...usage, ...changes, filesChanged: changes?.files, costUsd };
    yield `${COLUMNS.map((column) => cell(row[column])).join(",")}\r\n`;
  }
}
