import assert from "node:assert/strict";
import { test } from "node:test";
import { Cache } from "../src/index.js";

function evictedAfter(use) {
  const gone = [];
  const cache = new Cache(2, (key) => gone.push(key));
  cache.set("a", 0);
  cache.set("b", 1);
  use(cache);
  cache.set("c", 2);
  return gone;
}

test("a read keeps an entry, even a falsy one", () => {
  assert.deepEqual(
    evictedAfter((cache) => cache.get("a")),
    ["b"],
  );
});

test("a write keeps an entry", () => {
  assert.deepEqual(
    evictedAfter((cache) => cache.set("a", 5)),
    ["b"],
  );
});

test("a miss and a look change nothing", () => {
  assert.deepEqual(
    evictedAfter((cache) => [cache.get("z"), cache.has("a")]),
    ["a"],
  );
});
