import { type Group, isGroup, type LazyCommand } from "./command.ts";
import { flagName, GLOBAL_FLAGS } from "./flags.ts";
import { flagTable, type HelpTable, helpPage } from "./help-page.ts";
import { STDOUT, type Style, styleFor, terminalWidth } from "./terminal.ts";

/** The top of the help describes these, and only names the rest, so that it fits a screen of 80 by 24. */
const DAILY_COMMANDS = ["agent prompt", "diff", "apply", "undo", "runs", "batch", "supervise", "graph", "doctor"];
const OVERVIEW_WIDTH = 80;

const wrap = (text: string, width: number): string[] => Bun.wrapAnsi(text, width).split("\n");

const section = (title: string, lines: readonly string[], { bold }: Style): string =>
  [bold(title), ...lines.map((line) => `  ${line}`)].join("\n");

function table({ title, rows }: HelpTable, width: number, style: Style): string {
  const column = Math.max(...rows.map(([label]) => label.length)) + 2;
  const lines = rows.flatMap(([label, description]) =>
    wrap(description, Math.max(width - column - 2, 30)).map(
      (line, index) => (index === 0 ? style.cyan(label.padEnd(column)) : " ".repeat(column)) + line,
    ),
  );
  return section(title, lines, style);
}

/** It has one width, since asking a terminal for its own takes longer than all the rest. */
function overview(root: Group, style: Style): string {
  const child = (node: Group | LazyCommand | undefined, name: string): Group | LazyCommand | undefined =>
    node && isGroup(node) ? node.subCommands[name] : undefined;
  const rows = DAILY_COMMANDS.flatMap((words): HelpTable["rows"] => {
    const node = words.split(" ").reduce(child, root);
    return node ? [[words, node.meta.description]] : [];
  });
  const others = Object.keys(root.subCommands).filter((name) => !DAILY_COMMANDS.includes(name));
  return [
    `${root.meta.description}: tangle <command> [flags]`,
    table({ title: "Daily commands", rows }, OVERVIEW_WIDTH, style),
    section("More commands", wrap(others.join(", "), OVERVIEW_WIDTH - 2), style),
    `${style.bold("Global flags")}  ${Object.keys(GLOBAL_FLAGS).map(flagName).join(", ")}`,
    section("Examples", root.examples, style),
  ].join("\n\n");
}

export async function renderHelp(node: Group | LazyCommand, path: readonly string[]): Promise<string> {
  const style = styleFor(STDOUT);
  if (path.length === 0 && isGroup(node)) return overview(node, style);
  const { summary, usage, details, tables, examples } = await helpPage(node, path);
  const width = Math.min(terminalWidth(STDOUT), 110);
  return [
    summary,
    section("Usage", [usage], style),
    ...details.map((paragraph) => Bun.wrapAnsi(paragraph, width)),
    ...[...tables, flagTable("Global flags", GLOBAL_FLAGS)].map((one) => table(one, width, style)),
    ...(examples.length > 0 ? [section("Examples", examples, style)] : []),
  ].join("\n\n");
}
