import assert from "node:assert/strict";
import { test } from "node:test";
import { latest } from "../src/index.js";

test("hides pre-releases", () => {
  assert.equal(latest(["1.2.0", "v1.3.0", "2.0.0-rc.1"]), "v1.3.0");
});

test("a release follows its candidates", () => {
  assert.equal(latest(["2.0.0", "2.0.0-rc.1"], { testers: true }), "2.0.0");
});
