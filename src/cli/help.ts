// What help says about a command, and how a terminal shows it. The reference page lays out the same `HelpPage`.
import { commandsUnder, type Group, isGroup, type LazyCommand } from "./command.ts";
import { type Argument, durationForms, type Flag, type Flags, flagName, GLOBAL_FLAGS, kebabCase } from "./flags.ts";
import { STDOUT, type Style, styleFor, terminalWidth } from "./terminal.ts";

type Row = [label: string, description: string];

export interface HelpTable {
  title: string;
  rows: Row[];
}

export interface HelpPage {
  summary: string;
  usage: string;
  details: readonly string[];
  tables: HelpTable[];
  examples: readonly string[];
}

function argumentLabel(key: string, { optional, rest }: Argument): string {
  const name = `${kebabCase(key)}${rest ? "..." : ""}`;
  return optional ? `[${name}]` : `<${name}>`;
}

function flagLabel(key: string, flag: Flag): string {
  const short = flag.short ? `-${flag.short}, ` : "";
  if (flag.type === "boolean") return short + flagName(key);
  return `${short}${flagName(key)} <${flag.value}${flag.variadic ? "..." : ""}>`;
}

function flagDescription(flag: Flag): string {
  const takesValue = flag.type !== "boolean";
  const notes = [
    flag.type === "duration" && durationForms(flag),
    takesValue && flag.required && "required",
    takesValue && flag.repeatable && "repeatable",
    takesValue && flag.default !== undefined && `default ${flag.default}`,
    flag.needs && `with ${flagName(flag.needs)}`,
  ].filter(Boolean);
  const options = flag.type === "enum" ? `: ${flag.options.join(", ")}` : "";
  return `${flag.description}${options}${notes.length > 0 ? ` (${notes.join("; ")})` : ""}`;
}

export function flagTable(title: string, flags: Flags): HelpTable {
  return { title, rows: Object.entries(flags).map(([key, flag]) => [flagLabel(key, flag), flagDescription(flag)]) };
}

export async function helpPage(node: Group | LazyCommand, path: readonly string[]): Promise<HelpPage> {
  const summary = node.meta.description;
  if (isGroup(node)) {
    const rows = commandsUnder(node).map(({ path, load }): Row => [path.join(" "), load.meta.description]);
    const commands = { title: "Commands", rows };
    const own = node.own && (await helpPage(node.own, path));
    if (own) return { ...own, tables: [...own.tables, commands] };
    const usage = ["tangle", ...path, "<command> [flags]"].join(" ");
    return { summary, usage, details: [], tables: [commands], examples: node.examples };
  }
  const { args = {}, flags = {}, details = [], examples } = (await node()).spec;
  const declared = Object.entries(args);
  const words = declared.map(([key, argument]) => argumentLabel(key, argument));
  const flagsWord = Object.keys(flags).length > 0 ? ["[flags]"] : [];
  if (typeof declared.at(-1)?.[1].rest === "string") words.splice(-1, 0, ...flagsWord, "--");
  else words.push(...flagsWord);
  const rows = declared.map(([key, argument]): Row => [argumentLabel(key, argument), argument.description]);
  const tables = [{ title: "Arguments", rows }, flagTable("Flags", flags)].filter((one) => one.rows.length > 0);
  const usage = ["tangle", ...path, ...words].join(" ");
  return { summary, usage, details: [details].flat(), tables, examples };
}

/** The top of the help describes these, and only names the rest, so that it fits a screen of 80 by 24. */
const DAILY_COMMANDS = ["agent prompt", "diff", "apply", "pr", "runs", "init"];
const AREAS = {
  Results: "ui verify undo usage",
  Agents: "agent batch fleet supervise graph backend hub intelligence",
  Sandboxes:
    "sandbox snapshot branch environments use exec shell run process fs search git tools preview ssh ssh-keys ssh-proxy mcp",
  Accounts: "login secret auth serve permissions",
};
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
  const rows = DAILY_COMMANDS.flatMap((words): Row[] => {
    const node = words.split(" ").reduce(child, root);
    return node ? [[words, node.meta.description]] : [];
  });
  const placed = [...DAILY_COMMANDS, ...Object.values(AREAS).join(" ").split(" ")];
  const others = Object.keys(root.subCommands).filter((name) => !placed.includes(name));
  const areas = Object.entries({ ...AREAS, Upkeep: others.join(" ") }).map(
    ([area, names]): Row => [area, names.replaceAll(" ", ", ")],
  );
  return [
    `${root.meta.description}: tangle <command> [flags]`,
    table({ title: "Daily commands", rows }, OVERVIEW_WIDTH, style),
    table({ title: "More commands", rows: areas }, OVERVIEW_WIDTH, style),
    [
      `${style.bold("Global flags")}  ${Object.keys(GLOBAL_FLAGS).map(flagName).join(", ")}`,
      section("Examples", root.examples, style),
    ].join("\n"),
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
