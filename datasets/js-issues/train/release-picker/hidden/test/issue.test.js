import assert from "node:assert/strict";
import { test } from "node:test";
import { latest } from "../src/index.js";

test("every part is a number", () => {
  assert.equal(latest(["1.10.0", "1.9.0"]), "1.10.0");
  assert.equal(latest(["10.0.2", "9.9.9", "10.0.11"]), "10.0.11");
});

test("so are a pre-release's numbers", () => {
  assert.equal(latest(["2.0.0-beta.11", "2.0.0-beta.2"], { testers: true }), "2.0.0-beta.11");
});

test("its words are still words", () => {
  assert.equal(latest(["2.0.0-rc.1", "2.0.0-beta.20", "2.0.0-alpha"], { testers: true }), "2.0.0-rc.1");
});
