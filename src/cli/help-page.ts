// What help says about a command, apart from how a terminal or the reference page lays it out.
import { commandsUnder, type Group, isGroup, type LazyCommand } from "./command.ts";
import { type Argument, durationForms, type Flag, type Flags, flagName, kebabCase, longName } from "./flags.ts";

export interface HelpTable {
  title: string;
  rows: [label: string, description: string][];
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
  if (flag.type === "boolean") return short + longName(key, flag);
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
    const rows: HelpTable["rows"] = commandsUnder(node).map(({ path, load }) => [
      path.join(" "),
      load.meta.description,
    ]);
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
  if (declared.at(-1)?.[1].rest === "after --") words.splice(-1, 0, ...flagsWord, "--");
  else words.push(...flagsWord);
  const tables: HelpTable[] = [
    {
      title: "Arguments",
      rows: declared.map(([key, argument]) => [argumentLabel(key, argument), argument.description]),
    },
    flagTable("Flags", flags),
  ];
  const usage = ["tangle", ...path, ...words].join(" ");
  return { summary, usage, details, tables: tables.filter(({ rows }) => rows.length > 0), examples };
}
