import { cpus, loadavg, release, totalmem, type } from "node:os";
import type { Row } from "./benchmark.ts";

const HEADINGS = ["What", "Ours", "Against", "Result", "Target", ""];

export function describeMachine(): string {
  const hardware = `${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
  return `${hardware}, ${type()} ${release()}, Bun ${Bun.version}, load ${loadavg()[0]?.toFixed(2)}`;
}

function cellsOf({ what, ours, against = "", result, target }: Row): string[] {
  return [what, ours, against, result, ...(target ? [target.text, target.met ? "met" : "MISSED"] : [])];
}

export function formatTable(rows: Row[]): string {
  const lines = [HEADINGS, ...rows.map(cellsOf)];
  const widths = HEADINGS.map((_, column) => Math.max(...lines.map((cells) => cells[column]?.length ?? 0)));
  const format = (cells: string[]) => cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("  ");
  return lines.map((cells) => format(cells).trimEnd()).join("\n");
}
