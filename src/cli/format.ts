import { formatDuration } from "../base/format.ts";
import { oneLine } from "./sanitise.ts";
import { STDOUT, styleFor } from "./terminal.ts";

export * from "../base/format.ts";

/** To the nearest second, and at least one. */
export const formatElapsed = (ms: number): string => formatDuration(Math.max(1, Math.round(ms / 1000)) * 1000);

export const formatAge = (time: string): string => `${formatElapsed(Date.now() - Date.parse(time))} ago`;

export function formatSize(bytes: number): string {
  if (bytes >= 1e9) return `${(bytes / 1e9).toFixed(1)} GB`;
  return bytes >= 1e6 ? `${Math.round(bytes / 1e6)} MB` : `${Math.ceil(bytes / 1e3)} kB`;
}

/** Cuts text to a number of terminal columns. */
export const truncate = (text: string, width: number): string => Bun.sliceAnsi(text, 0, Math.max(width, 1), "…");

/** Somebody else's text as one safe line of at most `width` columns. */
export const brief = (text: string, width: number): string => truncate(oneLine(text.slice(0, width * 20)), width);

/** Lines up cells in columns. Cells may be coloured. */
export function columns(rows: readonly (readonly string[])[], indent = ""): string {
  const widths: number[] = [];
  for (const row of rows) {
    for (const [index, cell] of row.entries()) widths[index] = Math.max(widths[index] ?? 0, Bun.stringWidth(cell));
  }
  const pad = (cell: string, index: number): string => cell + " ".repeat((widths[index] ?? 0) - Bun.stringWidth(cell));
  return rows.map((row) => (indent + row.map(pad).join("  ")).trimEnd()).join("\n");
}

/** Labelled values, leaving out those that are absent. */
export function fields(
  values: Record<string, string | undefined>,
  label: (text: string) => string,
  indent = "",
): string {
  const rows = Object.entries(values).flatMap(([name, value]) => (value ? [[label(name), value]] : []));
  return columns(rows, indent);
}

/** A table for stdout. Cells may come from an agent or another host, so each is sanitised, and any may be missing. */
export function table(headings: readonly string[], rows: readonly (readonly unknown[])[]): string {
  const cleaned = rows.map((row) => row.map((cell) => oneLine(String(cell ?? ""))));
  return columns([headings.map(styleFor(STDOUT).dim), ...cleaned]);
}

/** Joins the parts that are present, with an empty line between them. */
export const paragraphs = (parts: readonly (string | false | undefined)[]): string =>
  parts.filter(Boolean).join("\n\n");
