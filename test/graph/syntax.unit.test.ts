import { expect, test } from "bun:test";
import { readDocument } from "../../src/formats/graph/document.ts";

test.each([
  ["a Markdown fence", "```yaml\ngraph: a\nnodes: []\n```\n", /^line 1: [^\n]*Remove the Markdown fence around it\.$/],
  ["a comment in JSON", '{\n  "graph": "a",\n  // why: because\n  "nodes": []\n}', /^line 3: [^\n]*JSON has none\.$/],
  ["a no-break space", "graph:\u00a0a\nnodes: []\n", /^line 1: .*no-break space/],
])("%s is named as the fault", (_, text, cause) => {
  expect(() => readDocument(text, "g")).toThrow(
    expect.objectContaining({ advice: expect.objectContaining({ cause: expect.stringMatching(cause) }) }),
  );
});
