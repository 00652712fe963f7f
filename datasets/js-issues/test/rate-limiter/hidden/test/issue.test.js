import assert from "node:assert/strict";
import { test } from "node:test";
import { createLimiter } from "../src/index.js";

function allowed(everyMs) {
  const allow = createLimiter({ burst: 2, perSecond: 2 });
  let count = 0;
  for (let now = 0; now <= 30000; now += everyMs) if (allow("a", now)) count++;
  return count;
}

test("the rate holds however often a client asks", () => {
  for (const everyMs of [10, 100, 300, 400]) assert.ok(Math.abs(allowed(everyMs) - 62) <= 1, `every ${everyMs} ms`);
});

test("a long rest earns only the burst", () => {
  const allow = createLimiter({ burst: 2, perSecond: 2 });
  allow("a", 0);
  assert.deepEqual(
    [1, 2, 3].map(() => allow("a", 60000)),
    [true, true, false],
  );
});
