import { afterAll, expect, test } from "bun:test";
import { createWorld } from "../support/world.ts";
import { COMMANDS, type CommandFacts } from "./compatible-commands.ts";

const world = createWorld();
afterAll(() => world[Symbol.asyncDispose]());

/** Lines that between them give every flag each of its values, by its long name and its short one. */
function linesOf(flags: NonNullable<CommandFacts["flags"]>): string[][] {
  const lines: string[][] = [[]];
  for (const [name, { takes = [], short, many }] of Object.entries(flags)) {
    const long = `--${name}`;
    const each = takes.map((value) => [long, value]);
    const forms = many === "repeated" ? [each.flat()] : many || each.length === 0 ? [[long, ...takes]] : each;
    if (short) forms.push([`-${short}`, ...takes.slice(0, 1)]);
    for (const [index, form] of forms.entries()) lines[index] = [...(lines[index] ?? []), ...form];
  }
  return lines;
}

test("there are 36", () => expect(Object.keys(COMMANDS)).toHaveLength(36));

test.each(Object.entries(COMMANDS))("%s", async (name, { args: [needed, most], flags = {} }) => {
  const run = (...words: string[]) => world.tangle([...name.split(" "), ...words]);
  const { stdout: help } = await run("--help");
  const usage = help.match(new RegExp(`^ {2}tangle ${name}(.*)`, "m"))?.[1].replace("[flags]", "") ?? "";
  expect(usage.match(/[<[]/g) ?? [], usage).toHaveLength(most);
  expect((usage.match(/</g) ?? []).length, usage).toBeLessThanOrEqual(needed);

  const rows = help.split(/\n(?= {2}-|\n)/).map((row) => row.replace(/\s+/g, " ").trim());
  for (const [flag, facts] of Object.entries(flags)) {
    const label = `${facts.short ? `-${facts.short}, ` : ""}--${flag} `;
    const row = rows.find((one) => one.startsWith(label)) ?? "";
    const shown = {
      flag: row.slice(0, label.length),
      takesValue: row[label.length] === "<",
      listed: row.startsWith("...>", row.indexOf(">") - 3),
      default: row.match(/[(;] ?default ([^;)]+)[^(]*\)$/)?.[1],
      required: /\(required[^(]*\)$/.test(row),
    };
    expect(shown, row).toEqual({
      flag: label,
      takesValue: Boolean(facts.takes),
      listed: facts.many === "listed",
      default: facts.default ?? shown.default,
      required: Boolean(facts.required),
    });
  }

  // Flags are read in order, so a complaint about the last means that the rest were taken.
  for (const line of linesOf(flags)) {
    const { stdout, stderr } = await run(...line, "--the-end");
    expect(stdout + stderr).toMatch(/Unknown flag.*--the-end/);
  }
  const required = Object.entries(flags).flatMap(([flag, { required, takes }]) =>
    required ? [`--${flag}`, takes[0]] : [],
  );
  if (needed > 0) expect((await run(...required, ...Array(needed - 1).fill("x"))).exitCode).toBe(64);
});
