import { describe, expect, test } from "bun:test";
import fc from "fast-check";
import { findJson, schemaProblems } from "../../src/graph/answer.ts";

describe("findJson", () => {
  test.each<[string, unknown]>([
    [" true\n", true],
    ['Here:\r\n```json\r\n{"a": 1}\r\n```\r\nNot {"a": 2}.', { a: 1 }],
    ['```js\n{"a": 1}\n```\n```\n["b"]\n```', ["b"]],
    ['I was asked for {"verdict": "x"}. So: {"verdict": "a } \\" b"} [1]', { verdict: 'a } " b' }],
    ['The "set {a, b} and [x] give ["one", "two"], see [1].', ["one", "two"]],
    ['```json\n{"a": 1}', { a: 1 }],
  ])("finds the value in %j", (answer, value) => expect(findJson(answer)?.value).toEqual(value));

  test.each(["", "No JSON {here}.", '{"outer": {"ok": true}, "cut": "of', '{"outer": {"ok": true},}'])(
    "finds nothing in %j",
    (answer) => expect(findJson(answer)).toBeUndefined(),
  );

  test("finds any object in prose or a fence", () => {
    const prose = fc.array(fc.constantFrom("word", "it's", '"', "{x}", "[1]", "}", "]", "\n", "`a`", ":"));
    const object = fc.dictionary(fc.string(), fc.jsonValue(), { minKeys: 1 });
    const property = fc.property(prose, object, prose, fc.boolean(), fc.nat(2), (before, value, after, fenced, gap) => {
      const json = JSON.stringify(value, null, gap);
      const middle = fenced ? `\n\`\`\`json\n${json}\n\`\`\`\n` : json;
      const found = findJson(`So ${before.join(" ")} ${middle} ${after.join(" ")}`);
      expect(found).toEqual({ value: JSON.parse(json), length: json.length });
    });
    fc.assert(property, { seed: 8, numRuns: 500 });
  });

  test.each(["[", '{"a":', '["', "[1,", "```\n", "{ "])("gets past a megabyte of %j", (piece) => {
    expect(findJson(`${piece.repeat(2 ** 20 / piece.length)}\nSo: {"ok":true}`)?.value).toEqual({ ok: true });
  });
});

describe("schemaProblems", () => {
  const schema = {
    type: "object",
    required: ["verdict", "constructor"],
    properties: { verdict: { enum: ["accept"] }, scores: { items: { type: "integer" } }, constructor: {} },
    additionalProperties: false,
  };

  test("has none for a value that fits", () => {
    expect(schemaProblems(schema, { verdict: "accept", constructor: 1 })).toEqual([]);
  });

  test("says where each one is", () => {
    expect(schemaProblems(schema, { verdict: "no", scores: [1, "2"], extra: 1 })).toEqual([
      expect.stringContaining('required property "constructor"'),
      expect.stringMatching(/^At \/verdict: .*accept/),
      expect.stringMatching(/^At \/scores\/1: .*integer/),
      expect.stringContaining('"extra"'),
    ]);
  });
});
