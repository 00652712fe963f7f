import assert from "node:assert/strict";
import { test } from "node:test";
import { renewals } from "../src/index.js";

test("crosses the new year", () => {
  assert.deepEqual(renewals("2023-11-15", "monthly", 2), ["2023-12-15", "2024-01-15"]);
});
