import assert from "node:assert/strict";
import { test } from "node:test";
import { plan } from "../src/index.js";

test("needs come first", () => {
  assert.deepEqual(plan({ a: ["b"], b: ["c"], c: [] }, "a"), ["c", "b", "a"]);
});

test("names an unknown task", () => {
  assert.throws(() => plan({ a: ["b"] }, "a"), /Unknown task b/);
});
