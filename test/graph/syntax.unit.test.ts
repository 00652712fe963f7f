import { expect, test } from "bun:test";
import * as v from "valibot";
import { readDocument } from "../../src/formats/graph/document.ts";
import { Quantity, Switch } from "../../src/formats/profile/shapes.ts";

test.each([
  ["a Markdown fence", "```yaml\ngraph: a\nnodes: []\n```\n", /^line 1: [^\n]*Remove the Markdown fence around it\.$/],
  ["a comment in JSON", '{\n  "graph": "a",\n  // why: because\n  "nodes": []\n}', /^line 3: [^\n]*JSON has none\.$/],
  ["a no-break space", "graph:\u00a0a\nnodes: []\n", /^line 1: .*no-break space/],
])("%s is named as the fault", (_, text, cause) => {
  expect(() => readDocument(text, "g")).toThrow(
    expect.objectContaining({ advice: expect.objectContaining({ cause: expect.stringMatching(cause) }) }),
  );
});

test.each([
  ["12", Quantity, "without quotes"],
  ["NaN", Quantity, "in digits"],
  ["10k", Quantity, "no unit"],
  ["true", Switch, "without quotes"],
  ["yes", Switch, "one of those words"],
])("the text %j in another kind of field gets advice that would work", (text, schema, advice) => {
  expect(v.safeParse(schema, text).issues[0].message).toContain(advice);
});
