// The files that a check runs as its program, as opposed to the source that it checks.
import { posix } from "node:path";
import { asObject, parseObject } from "../snapshot/package-json.ts";
import { nameOf } from "../tree/paths.ts";

/** The source as it was before the agent's work. */
export interface SourceFiles {
  has(path: string): boolean;
  read(path: string): Promise<string>;
}

interface Place {
  folder: string;
  /** Inside a script or a recipe, which may well run a shell script in order to test it. */
  nested: boolean;
}

const TOKEN = /#.*|[\n;&|()]|(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^\s;&|()"'\\])+/g;
const PREAMBLE =
  /^(\w+=.*|-.*|[\d.]+[smh]?|[!{]|if|then|else|do|env|exec|time|timeout|nice|xvfb-run|cross-env|npx|bunx|uv|poetry|pipenv|bundle|run)$/s;
const SHELL = /^((ba|da|z|k)?sh|source|\.)$/;
const INTERPRETER = /^(node|bun|deno|tsx|ts-node|python[\d.]*|ruby|perl|php)$/;
const PACKAGE_MANAGER = /^(npm|pnpm|yarn|bun)$/;
const SHELL_SCRIPT = /\.(ba|z)?sh$|^(gradlew|mvnw)$/;
const CHECK_NAME = /(^|[._-])((run)?(tests?|checks?)|verify|specs?|ci)([._-]|$)/i;

export const isCheckName = (name: string): boolean => CHECK_NAME.test(name);

const RECIPE_TOOLS = [
  { tool: /^g?make$/, files: ["GNUmakefile", "makefile", "Makefile"], folderFlags: ["-C", "--directory"] },
  { tool: /^just$/, files: ["justfile", "Justfile", ".justfile"], folderFlags: [] },
];

/** Each simple command's words. Close enough to a shell's reading to find programs; nothing is expanded. */
function commandsIn(script: string): string[][] {
  const commands: string[][] = [[]];
  for (const token of script.replaceAll("\\\n", " ").match(TOKEN) ?? []) {
    if (/^[#\n;&|()]/.test(token)) commands.push([]);
    else commands.at(-1)?.push(token.replace(/"((?:\\.|[^"\\])*)"|'([^']*)'|\\(.)/g, "$1$2$3"));
  }
  return commands.map((words) => words.slice(words.findIndex((word) => !PREAMBLE.test(word))));
}

function flagValue(words: string[], flags: string[]): string | undefined {
  const split = words.flatMap((word) => (word.startsWith("--") ? word.split("=") : word));
  return split.find((_, at) => flags.includes(split[at - 1] ?? ""));
}

/** May name files that the source lacks: a new GNUmakefile would be read in place of its Makefile. */
export async function findCheckPrograms(command: string, source: SourceFiles, workdir = "."): Promise<Set<string>> {
  const programs = new Set<string>();
  const followed = new Set<string>();

  async function follow(script: string, start: Place): Promise<void> {
    const key = JSON.stringify([script, start]);
    if (followed.has(key)) return;
    followed.add(key);
    let { folder } = start;
    for (const [program = "", ...args] of commandsIn(script)) {
      if (program === "cd") folder = posix.join(folder, args[0] ?? "");
      else await followCommand(program, args, { ...start, folder });
    }
  }

  async function followCommand(program: string, args: string[], place: Place): Promise<void> {
    const name = nameOf(program);
    const isShell = SHELL.test(name);
    const inline = args.find((_, at) => /^-[a-z]*c$/.test(args[at - 1] ?? ""));
    if (isShell && inline) return follow(inline, place);
    if (PACKAGE_MANAGER.test(name)) await followPackageScript(args, place);
    await followRecipes(name, args, place);
    const candidates = isShell || INTERPRETER.test(name) ? args : program.includes("/") ? [program] : [];
    const path = candidates.map((word) => posix.join(place.folder, word)).find(source.has);
    if (!path) return;
    const isShellScript = isShell || SHELL_SCRIPT.test(nameOf(path));
    if (!isCheckName(nameOf(path)) && (place.nested || !isShellScript)) return;
    programs.add(path);
    const text = await source.read(path);
    if (isShellScript || /^#!.*sh\b/.test(text)) await follow(text, { ...place, nested: true });
  }

  async function followPackageScript(args: string[], place: Place): Promise<void> {
    const folder = posix.join(place.folder, flagValue(args, ["--prefix", "--cwd", "--dir", "-C"]) ?? "");
    const scripts = asObject(parseObject(await source.read(posix.join(folder, "package.json")))?.scripts) ?? {};
    const name = args.map((word) => (word === "t" ? "test" : word)).find((word) => Object.hasOwn(scripts, word));
    for (const script of name ? [`pre${name}`, name, `post${name}`].map((key) => scripts[key]) : []) {
      if (typeof script === "string") await follow(script, { ...place, folder });
    }
  }

  async function followRecipes(name: string, args: string[], place: Place): Promise<void> {
    const recipes = RECIPE_TOOLS.find(({ tool }) => tool.test(name));
    if (!recipes) return;
    const folder = posix.join(place.folder, flagValue(args, recipes.folderFlags) ?? "");
    const named = flagValue(args, ["-f", "--file", "--makefile", "--justfile"]);
    const paths = (named ? [named] : recipes.files).map((file) => posix.join(folder, file));
    const path = paths.find(source.has);
    if (!path) return;
    for (const rival of paths) programs.add(rival);
    const text = await source.read(path);
    for (const [first = "", ...files] of text.split("\n").map((line) => line.split(/\s+/))) {
      if (!/^(-?include|import)$/.test(first)) continue;
      const included = files.map((file) => posix.join(folder, file.replace(/["']/g, "")));
      for (const file of included.filter(source.has)) programs.add(file);
    }
    await follow(text.replaceAll("$(MAKE)", "make").replace(/^\s+[@+-]+/gm, ""), { folder, nested: true });
  }

  await follow(command, { folder: workdir, nested: false });
  return programs;
}
