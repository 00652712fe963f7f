import assert from "node:assert/strict";
import { test } from "node:test";
import { plan } from "../src/index.js";

test("a shared need runs once", () => {
  assert.deepEqual(plan({ a: ["b", "c"], b: ["d"], c: ["d"], d: ["e"], e: [] }, "a"), ["e", "d", "b", "c", "a"]);
});

test("goals may overlap", () => {
  assert.deepEqual(plan({ a: ["b"], b: [] }, "a", "b"), ["b", "a"]);
});

test("real cycles are still refused", () => {
  assert.throws(() => plan({ a: ["d", "b"], b: ["d", "a"], d: [] }, "a"), /Circular/);
  assert.throws(() => plan({ a: ["a"] }, "a"), /Circular/);
});
