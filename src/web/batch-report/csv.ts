import type { BatchDocument, BatchResult } from "../../api/batch/result.ts";
import { printable } from "../text.ts";

/** Excel's limit for a cell. */
const MAX_CELL_CHARACTERS = 32_000;

const COLUMNS: Record<string, (result: BatchResult) => string | number | null | undefined> = {
  taskId: ({ taskId }) => taskId,
  backendId: ({ backendId }) => backendId,
  backendType: ({ backendType }) => backendType,
  rep: ({ rep }) => rep,
  status: ({ status }) => status,
  durationMs: ({ durationMs }) => durationMs,
  retries: ({ retries }) => retries,
  inputTokens: ({ usage }) => usage.inputTokens,
  outputTokens: ({ usage }) => usage.outputTokens,
  totalTokens: ({ usage }) => usage.totalTokens,
  costUsd: ({ costUsd }) => costUsd && Number(costUsd.toFixed(6)),
  filesChanged: ({ changes }) => changes?.files,
  additions: ({ changes }) => changes?.additions,
  deletions: ({ changes }) => changes?.deletions,
  errorCode: ({ errorCode }) => errorCode,
  error: ({ error }) => error,
  response: ({ response }) => response,
};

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
  yield `\ufeff${Object.keys(COLUMNS).join(",")}\r\n`;
  for (const result of results)
    yield `${Object.values(COLUMNS)
      .map((read) => cell(read(result)))
      .join(",")}\r\n`;
}
