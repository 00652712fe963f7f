import assert from "node:assert/strict";
import { test } from "node:test";
import { loadSettings } from "../src/index.js";

test("overrides do not leak", () => {
  loadSettings({ theme: { font: { size: 20 } } });
  assert.equal(loadSettings().theme.font.size, 14);
});

test("edits to a result do not leak", () => {
  loadSettings().features.push("beta");
  assert.deepEqual(loadSettings().features, ["search"]);
});

test("a shared layer is left alone", () => {
  const plan = { limits: { seats: 5 } };
  loadSettings(plan, { limits: { seats: 9 } });
  loadSettings(plan).limits.seats = 7;
  assert.equal(plan.limits.seats, 5);
});
