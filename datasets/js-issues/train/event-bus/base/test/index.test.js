import assert from "node:assert/strict";
import { test } from "node:test";
import { createBus } from "../src/index.js";

test("once fires once", () => {
  const bus = createBus();
  const seen = [];
  bus.once("a", (value) => seen.push(value));
  bus.emit("a", 1);
  bus.emit("a", 2);
  assert.deepEqual(seen, [1]);
});
