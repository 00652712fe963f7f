import { expect, test } from "bun:test";
import fc from "fast-check";
import { TangleError } from "../../src/base/errors.ts";
import { type ProfileProblem, parseProfile } from "../../src/formats/profile/check.ts";
import { mergeProfiles } from "../../src/formats/profile/merge.ts";
import { EVERY_FIELD } from "./every-field.ts";

const SEEDED = { seed: 20_260_101, numRuns: 1500 };
const parse = (value: unknown) => parseProfile(JSON.stringify(value, null, 2), "p.json");

function problemsOf(value: unknown): ProfileProblem[] {
  try {
    expect(JSON.stringify(parse(value)).length).toBe(JSON.stringify(value).length);
    return [];
  } catch (thrown) {
    if (!(thrown instanceof TangleError) || thrown.code !== "PROFILE_INVALID") throw thrown;
    return thrown.advice.details?.problems as ProfileProblem[];
  }
}

const plain = (value: string) => ({ kind: "public", value });
const server = (fields: object) => ({ mcp: { s: { command: "node", ...fields } } });
const [SEAT] = EVERY_FIELD.seats;

test("a profile with every field comes back as it went in", () => {
  expect<unknown>(parse(EVERY_FIELD)).toEqual(EVERY_FIELD);
});

test.each<[unknown, string, string]>([
  [[], "", "smallest"],
  [{ harnes: "pi" }, "harnes", "Did you mean harness?"],
  [{ harness: "claude" }, "harness", "Did you mean claude-code?"],
  [{ systemPrompt: "x" }, "systemPrompt", "prompt.systemPrompt"],
  [{ $schema: "x" }, "$schema", "editor"],
  [{ constructor: 1 }, "constructor", "Remove it"],
  [{ name: null }, "name", "in place of null"],
  [{ tags: Array(1025).fill("a") }, "tags", "Remove some"],
  [{ tools: [] }, "tools", "a key for each"],
  [{ tools: { "\ud800": true } }, 'tools["\\ud800"]', "Rename"],
  [{ model: "openai/x" }, "model", '{"default":"openai/x"}'],
  [{ model: { reasoningEffort: "max" } }, "model.reasoningEffort", "ultracode"],
  [{ model: { maxReasoningTokens: 3, maxTotalOutputTokens: 2 } }, "model.maxReasoningTokens", "raise the total"],
  [{ permissions: { bash: { "rm *": "denny" } } }, 'permissions.bash["rm *"]', "Did you mean deny?"],
  [server({ args: ["x"] }), "mcp.s.args[0]", '{"kind":"public","value":"x"}'],
  [server({ command: "/bin/BASH" }), "mcp.s.command", "own program"],
  [server({ command: "npx notes" }), "mcp.s.command", "in args"],
  [server({ command: "../x" }), "mcp.s.command", "../"],
  [server({ cwd: "a/.git" }), "mcp.s.cwd", "relative"],
  [server({ url: "https://a.example" }), "mcp.s.url", "or a url"],
  [server({ enabled: false }), "mcp.s.command", "Remove it"],
  [server({ env: { MY_API_KEY: plain("x") } }), "mcp.s.env.MY_API_KEY", "secret-ref"],
  [server({ env: { "1A": plain("x") } }), "mcp.s.env.1A", "no digit first"],
  [server({ args: [plain("--key=sk-0123456789")] }), "mcp.s.args[0].value", "secret-ref"],
  [{ mcp: { s: { url: "https://a.example/?access_token=1" } } }, "mcp.s.url", "secret-ref"],
  [{ mcp: { s: { url: "https://me:pw@a.example" } } }, "mcp.s.url", "secret-ref"],
  [{ mcp: { s: { url: "ftp://a.example" } } }, "mcp.s.url", "https://"],
  [{ resources: { skills: [{ kind: "inline", name: "x" }] } }, "resources.skills[0].content", "Add it"],
  [{ harness: "pi", seats: [SEAT] }, "seats[0].harness", "Make both pi"],
  [{ seats: [{ ...SEAT, harness: "kimi-code", reasoningEffort: "low" }] }, "seats[0].reasoningEffort", "none, high"],
  [{ proxySecrets: [...EVERY_FIELD.proxySecrets, ...EVERY_FIELD.proxySecrets] }, "proxySecrets[1].envName", "rename"],
])("case %# is refused at its path, with advice", (profile, path, suggestion) => {
  expect(problemsOf(profile)).toMatchObject([{ path, suggestion: expect.stringContaining(suggestion) }]);
});

test("names and words that only resemble secrets pass, and a real one is never quoted back", () => {
  expect(problemsOf(server({ env: { PATH: plain("task-0123456789"), TOKENIZER: plain("bearer") } }))).toEqual([]);
  expect(JSON.stringify(problemsOf(server({ env: { PASSWORD: "hunter2" } })))).not.toContain("hunter2");
});

test("keys such as __proto__ survive parsing and merging", () => {
  const text = '{"tools":{"__proto__":true,"constructor":false},"metadata":{"prototype":{"__proto__":1}}}';
  expect(JSON.stringify(mergeProfiles({ tools: {} }, parseProfile(text, "p.json")))).toBe(text);
});

test("merging replaces scalars and the model, merges maps by key, and adds to lists", () => {
  const side = (id: string) => ({
    name: id,
    model: { [id === "a" ? "small" : "default"]: id },
    tools: { [id]: true, both: id === "b" },
    prompt: { systemPrompt: id, appendSystemPrompt: id, instructions: [id] },
    resources: { skills: [{ kind: "inline" as const, name: id, content: "" }], instructions: id },
  });
  expect(mergeProfiles(side("a"), side("b"))).toEqual({
    name: "b",
    model: { default: "b" },
    tools: { a: true, b: true, both: true },
    prompt: { systemPrompt: "b", appendSystemPrompt: "a\n\nb", instructions: ["a", "b"] },
    resources: { skills: [...side("a").resources.skills, ...side("b").resources.skills], instructions: "b" },
  });
});

function pathsIn(value: unknown): string[][] {
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, child]) => [[key], ...pathsIn(child).map((rest) => [key, ...rest])]);
}

test("any value put anywhere is kept whole, or refused with a line and advice", () => {
  const place = fc.constantFrom(...pathsIn(EVERY_FIELD));
  const newKey = fc.option(fc.oneof(fc.constantFrom("__proto__", "toString"), fc.string()));
  fc.assert(
    fc.property(place, newKey, fc.jsonValue({ maxDepth: 2 }), (path, key, value) => {
      const profile = structuredClone(EVERY_FIELD);
      const parent = path.slice(0, -1).reduce((at: object, step) => Reflect.get(at, step), profile);
      const at = key === null || (Array.isArray(parent) && key === "length") ? (path.at(-1) as string) : key;
      Object.defineProperty(parent, at, { value, enumerable: true });
      for (const problem of problemsOf(profile)) {
        expect(problem).toMatchObject({ line: expect.any(Number), suggestion: expect.stringMatching(/\w/) });
      }
    }),
    SEEDED,
  );
});
