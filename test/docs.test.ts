import { expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { exitCodeOf } from "../src/cli/errors.ts";
import { parseDocumentedLine } from "./cli/command-line.ts";
import { ROOT } from "./support/world.ts";

const PAGES = [
  "README.md",
  "CHANGELOG.md",
  "CONTRIBUTING.md",
  "SKILL.md",
  ...new Bun.Glob("docs/**/*.md").scanSync(ROOT),
];
const FENCED = /^ *```(.*)\n([\s\S]*?)^ *```/gm;
/** At the start of a line or after a prompt, an operator, a YAML key or variables; or inside `$(…)`. */
const COMMAND = /(?<=^\s*(?:\$ )?|[|&;] |run: |^\s*(?:\w+=\S+ )+)tangle .*|(?<=\$\()tangle [^)]*/gm;
const PLACEHOLDER = /<[a-z][^ >]*>|\[[a-z.-]+\]/;
/** What a placeholder in place of a value cannot be the cause of. */
const MISSPELT = /^(Unknown|Unexpected) /;
/** Prose may name a command or a flag without all that running it takes. */
const INCOMPLETE = /^Missing <|is missing$|is required$| needs /;

const read = (page: string) => readFileSync(join(ROOT, page), "utf8").replaceAll("\\\n", " ");
const proseOf = (page: string) => read(page).replace(FENCED, "");

async function refusals(lines: string[]): Promise<{ line: string; message: string }[]> {
  const refusalOf = (line: string) =>
    parseDocumentedLine(line).then(
      () => [],
      ({ message }) => ({ line, message }),
    );
  const refused = (await Promise.all(lines.map(refusalOf))).flat();
  return refused.filter(({ line, message }) => !PLACEHOLDER.test(line) || MISSPELT.test(message));
}

/** As GitHub makes them from headings. */
function anchorsOf(page: string): string[] {
  const slugs = [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, "")
      .replaceAll(" ", "-"),
  );
  return slugs.map((slug, index) => {
    const repeats = slugs.slice(0, index).filter((earlier) => earlier === slug).length;
    return repeats > 0 ? `${slug}-${repeats}` : slug;
  });
}

test.each(PAGES)("%s has only command lines that parse", async (page) => {
  const blocks = [...read(page).matchAll(FENCED)].flatMap(([, , code]) => code.match(COMMAND) ?? []);
  const spans = [...proseOf(page).matchAll(/`([^`]+)`/g)].flatMap(
    ([, code]) => code.replace(/\s+/g, " ").match(COMMAND) ?? [],
  );
  const isSynopsis = (line: string) => /^tangle internal |\[flags\]|<command>/.test(line);
  expect(await refusals(blocks.filter((line) => !isSynopsis(line)))).toEqual([]);
  const inProse = await refusals(spans.filter((line) => !isSynopsis(line)));
  expect(inProse.filter(({ message }) => !INCOMPLETE.test(message))).toEqual([]);
});

test.each(PAGES)("%s has only links that lead somewhere", (page) => {
  const links = [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)];
  const broken = links.filter(([, path, anchor]) => {
    const target = path ? join(dirname(page), path) : page;
    return !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

test("the manual stays short enough to read", () => {
  const words = PAGES.filter((page) => page !== "docs/commands.md").flatMap((page) => read(page).match(/\S+/g));
  expect(words.length).toBeLessThanOrEqual(28_000);
});

test("troubleshooting has every error code, under its exit code", () => {
  const codes = read("src/base/errors.ts").match(/(?<=^ {2})[A-Z_]+(?=: \d{3},$)/gm);
  const lines = read("docs/troubleshooting.md").split("\n");
  const documented = (code: string) => {
    const line = lines.find((one) => one.includes(`\`${code}\``));
    return line && Number(/^\| (\d+)/.exec(line)?.[1] ?? 1);
  };
  // Their exit code is the signal's.
  const actual = (code: string) => (/^(CANCELLED|RUN_STOPPED)$/.test(code) ? 130 : exitCodeOf({ code, advice: {} }));
  expect(codes.length).toBeGreaterThan(50);
  expect(codes.filter((code) => documented(code) !== actual(code))).toEqual([]);
});
