import assert from "node:assert/strict";
import { test } from "node:test";
import { medianDuration } from "../src/median.js";

test("averages the middle two of an even number", () => {
  assert.equal(medianDuration(["40s", "20s"]), "30s");
});

test("orders durations by their length", () => {
  assert.equal(medianDuration(["9s", "45s", "20s"]), "20s");
});
