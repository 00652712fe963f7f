import assert from "node:assert/strict";
import { test } from "node:test";
import { renewals } from "../src/index.js";

test("returns to the day after a short month", () => {
  assert.deepEqual(renewals("2023-01-31", "monthly", 3), ["2023-02-28", "2023-03-31", "2023-04-30"]);
});

test("knows leap years", () => {
  assert.deepEqual(renewals("2023-11-30", "quarterly", 2), ["2024-02-29", "2024-05-30"]);
});

test("renews a leap day", () => {
  assert.deepEqual(renewals("2024-02-29", "yearly", 1), ["2025-02-28"]);
});
