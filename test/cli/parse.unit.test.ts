import { expect, test } from "bun:test";
import fc from "fast-check";
import { command, group, lazy } from "../../src/cli/command.ts";
import { renderHelp } from "../../src/cli/help.ts";
import { root } from "../../src/commands/index.ts";
import { parseCommandLine } from "./command-line.ts";

const SEED = { seed: 20_240_607, numRuns: 500 };

const sample = command({
  args: { first: { description: "" }, others: { description: "", rest: true, optional: true } },
  flags: {
    name: { type: "string", value: "text", description: "" },
    waitMs: { type: "integer", value: "ms", short: "w", min: -5, max: 100, default: 7, description: "" },
    ratio: { type: "number", value: "n", min: 0, max: 1, description: "" },
    mode: { type: "enum", value: "mode", options: ["fast", "slow"], description: "" },
    tag: { type: "string", value: "tag", repeatable: true, description: "" },
    files: { type: "string", value: "file", variadic: true, description: "" },
    colour: { type: "boolean", description: "" },
  },
  examples: [],
  run: async () => ({ data: null }),
});
const strict = command({
  flags: { id: { type: "string", value: "id", required: true, description: "" } },
  examples: [],
  run: async () => ({ data: null }),
});
const tree = group("", {
  do: group("", { it: lazy("", async () => ({ default: sample })) }),
  strict: lazy("", async () => ({ default: strict })),
});
const parse = (...words) => parseCommandLine(tree, ["do", "it", ...words]);
const refusalOf = (parsing) => parsing.then(() => undefined).catch((error) => error.toWire());

test("values are typed, and absent flags get their defaults", async () => {
  expect((await parse("a")).input).toEqual({
    typed: new Set(),
    fromFile: new Set(),
    args: { first: "a", others: [] },
    flags: { waitMs: 7, tag: [], files: [], colour: false },
  });
  const line = "--files x y --tag=a=b a --tag c -w -5 --ratio .5 --mode slow --no-colour b".split(" ");
  expect((await parse(...line)).input).toEqual({
    typed: new Set(["files", "tag", "waitMs", "ratio", "mode", "colour"]),
    fromFile: new Set(),
    args: { first: "a", others: ["b"] },
    flags: { waitMs: -5, ratio: 0.5, mode: "slow", tag: ["a=b", "c"], files: ["x", "y"], colour: false },
  });
  expect((await parse("a", "-w50")).input.flags.waitMs).toBe(50);
});

test("global flags go anywhere before --", async () => {
  const parsed = await parseCommandLine(tree, "--base-url u do --json it a --api-key k -- --local -h -V".split(" "));
  expect(parsed.globals).toMatchObject({ baseUrl: "u", json: true, apiKey: "k", local: false });
  expect(parsed.input.args.others).toEqual(["--local", "-h", "-V"]);
});

test.each(["-", "- fix this", "- fix my_test", "--_", "--verbose is broken, fix it", "-1"])(
  "%p needs no -- to be an argument",
  async (text) => {
    expect((await parse(text)).input.args.first).toBe(text);
  },
);

test("help wins over a line that is otherwise wrong", async () => {
  expect(await parse("--nonsense", "-h")).toMatchObject({ action: "help", path: ["do", "it"] });
  expect(await parseCommandLine(tree, ["help", "do", "it"])).toMatchObject({ action: "help", path: ["do", "it"] });
});

test.each([
  ["--json", "help", []],
  ["--base-url sandbox agent --api-key -1 profile", "help", ["agent", "profile"]],
  ["serve --local --port 80", "run", ["serve"]],
  ["serve --tls-cert keys --tls-key list", "run", ["serve"]],
  ["serve --json keys list", "run", ["serve", "keys", "list"]],
  ["--no-json --base-url=u sandbox --local=false list", "run", ["sandbox", "list"]],
  ["-h sandbox list", "help", ["sandbox", "list"]],
])("tangle %s finds its command", async (line, action, path) => {
  expect(await parseCommandLine(root, line.split(" "))).toMatchObject({ action, path });
});

test("the top of the help fits one screen, and names every command", async () => {
  const lines = Bun.stripANSI(await renderHelp(root, [])).split("\n");
  expect(lines.length).toBeLessThan(24);
  expect(lines.filter((line) => line.length > 80)).toEqual([]);
  expect(lines.join(" ").split(/[ ,]+/)).toEqual(expect.arrayContaining(Object.keys(root.subCommands)));
});

test.each([
  ["agent prompt hi --timeout 90s", { timeout: 90_000 }],
  ["agent prompt hi -t20m", { timeout: 1_200_000 }],
  ["agent prompt hi --timeout 1.1h", { timeout: 3_960_000 }],
  ["agent prompt hi --timeout 1h30m", { timeout: 5_400_000 }],
  ["agent prompt hi --timeout 1500", { timeout: 1500 }],
  ["sandbox create --lifetime 2h --idle-timeout 30", { lifetime: 7200, idleTimeout: 30 }],
  ["fleet token ci --ttl-minutes 90s", { ttlMinutes: 2 }],
  ["prune", { olderThan: 7 * 86_400_000 }],
  ["prune --older-than 0", { olderThan: 0 }],
  ["serve --drain 0", { drain: 0 }],
  ["serve keys create --name a --expires-in 30d", { expiresIn: 30 * 86_400_000 }],
])("the durations of tangle %s", async (line, flags) => {
  expect((await parseCommandLine(root, line.split(" "))).input.flags).toMatchObject(flags);
});

test("a required flag is required", async () => {
  expect((await refusalOf(parseCommandLine(tree, ["strict"]))).message).toBe("--id is required");
});

test.each([
  ["sandbx list", "Did you mean tangle sandbox?"],
  ["sandbox lsit", "Did you mean tangle sandbox list?"],
  ["prompt hi", "Did you mean tangle agent prompt?"],
  ["constructor", "Unknown command"],
  ["agent prompt hi --strem", "Did you mean --stream?"],
  ["agent prompt hi --harness claude", "Did you mean claude-code?"],
  ["agent prompt hi --timeout 1e3", "Invalid value for --timeout"],
  ["agent prompt hi --timeout 25d", "Invalid value for --timeout"],
  ["agent prompt hi --timeout 5min", "Invalid value for --timeout"],
  ["serve keys create --name a --expires-in 30", "Invalid value for --expires-in"],
  ["sandbox --force list", "Unknown flag --force"],
  ["sandbox -", "Unknown command"],
  ["agent prompt hi -t 0", "Invalid value for --timeout"],
  ["agent prompt hi --model --stream", "--model needs a value"],
  ["agent prompt hi --model=", "--model cannot be empty"],
  ["agent prompt hi --model a --model b", "--model was given more than once"],
  ["agent prompt hi --stream=yes", "--stream takes no value"],
  ["agent prompt hi --include x", "--include needs --from"],
  ["agent prompt hi --from . --no-protect", "--no-protect needs --verify"],
  ["agent prompt hi --from . --box b", "--from cannot be used with --box"],
  ["agent prompt box hi --from .", "--from cannot be used with two arguments"],
  ["agent prompt fix the test", "Put quotes around"],
  ["sandbox create --env TOKEN", "Invalid value for --env"],
  ["sandbox create --allow-host https://example.com", "Invalid value for --allow-host"],
  ["sandbox create --network none --allow-host example.com", "--allow-host cannot be used with --network none"],
  ["exec box --", "Missing <command>"],
])("tangle %s is refused", async (line, words) => {
  const error = await refusalOf(parseCommandLine(root, line.split(" ")));
  expect(error).toMatchObject({ code: "USAGE", fix: expect.stringMatching(/^tangle .*--help$/) });
  expect(`${error.message} ${error.nextStep}`).toContain(words);
});

test("any text survives as --flag=value, and any words survive after --", async () => {
  const text = fc.string({ unit: "binary" }).filter((value) => value.trim() !== "");
  const word = fc.oneof(fc.string(), fc.constantFrom("--", "--json", "-h", "--name"));
  const survives = fc.asyncProperty(fc.array(text), fc.array(word, { minLength: 1 }), async (tags, words) => {
    const { input } = await parse(...tags.map((tag) => `--tag=${tag}`), "--", ...words);
    expect(input.flags.tag).toEqual(tags);
    expect([input.args.first, ...input.args.others]).toEqual(words);
  });
  await fc.assert(survives, SEED);
});

test("any line parses or is refused as usage", async () => {
  const known = fc.constantFrom(
    ..."--name -w --files --tag= --no-colour --no-name --mode fast -- - 5 --__proto__".split(" "),
  );
  const holds = fc.asyncProperty(fc.array(fc.oneof(known, fc.string())), async (words) => {
    expect([undefined, "USAGE"]).toContain((await refusalOf(parse(...words)))?.code);
  });
  await fc.assert(holds, SEED);
});
