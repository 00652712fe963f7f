import assert from "node:assert/strict";
import { test } from "node:test";
import { createBus } from "../src/index.js";

test("listeners after a once fire in order", () => {
  const bus = createBus();
  const seen = [];
  bus.once("a", () => seen.push(1));
  bus.once("a", () => seen.push(2));
  bus.on("a", () => seen.push(3));
  bus.emit("a");
  assert.deepEqual(seen, [1, 2, 3]);
});

test("a listener may remove itself", () => {
  const bus = createBus();
  const seen = [];
  const stop = bus.on("a", () => stop());
  bus.on("a", () => seen.push(1));
  bus.emit("a");
  assert.deepEqual(seen, [1]);
});

test("a listener added meanwhile waits", () => {
  const bus = createBus();
  const seen = [];
  bus.on("a", () => bus.on("a", () => seen.push(1)));
  bus.emit("a");
  assert.deepEqual(seen, []);
});
