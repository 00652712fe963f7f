import assert from "node:assert/strict";
import { test } from "node:test";
import { Cache } from "../src/index.js";

test("stays within its limit", () => {
  const gone = [];
  const cache = new Cache(1, (key) => gone.push(key));
  cache.set("a", 1);
  cache.set("b", 2);
  assert.deepEqual([gone, cache.get("b")], [["a"], 2]);
});
