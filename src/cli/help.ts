import type { Group, LazyCommand } from "./command.ts";
import { GLOBAL_FLAGS } from "./flags.ts";
import { flagTable, type HelpTable, helpPage } from "./help-page.ts";
import { STDOUT, styleFor, terminalWidth } from "./terminal.ts";

export function wrap(text: string, width: number): string[] {
  if (text.length <= width) return [text];
  const lines: string[] = [];
  for (const word of text.split(" ")) {
    const last = lines.at(-1);
    if (last !== undefined && last.length + word.length < width) lines[lines.length - 1] = `${last} ${word}`;
    else lines.push(word);
  }
  return lines;
}

export async function renderHelp(node: Group | LazyCommand, path: readonly string[]): Promise<string> {
  const { summary, usage, details, tables, examples } = await helpPage(node, path);
  const { bold, cyan } = styleFor(STDOUT);
  const width = Math.min(terminalWidth(STDOUT), 110);
  const section = (title: string, lines: readonly string[]): string =>
    [bold(title), ...lines.map((line) => `  ${line}`)].join("\n");
  const table = ({ title, rows }: HelpTable): string => {
    const column = Math.max(...rows.map(([label]) => label.length)) + 2;
    const lines = rows.flatMap(([label, description]) =>
      wrap(description, Math.max(width - column - 2, 30)).map(
        (line, index) => (index === 0 ? cyan(label.padEnd(column)) : " ".repeat(column)) + line,
      ),
    );
    return section(title, lines);
  };
  return [
    summary,
    section("Usage", [usage]),
    ...details.map((paragraph) => wrap(paragraph, width).join("\n")),
    ...[...tables, flagTable("Global flags", GLOBAL_FLAGS)].map(table),
    ...(examples.length > 0 ? [section("Examples", examples)] : []),
  ].join("\n\n");
}
