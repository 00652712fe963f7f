import assert from "node:assert/strict";
import { test } from "node:test";
import { createLimiter } from "../src/index.js";

test("limits each client apart", () => {
  const allow = createLimiter({ burst: 1, perSecond: 1 });
  assert.deepEqual([allow("a", 0), allow("a", 0), allow("b", 0), allow("a", 1000)], [true, false, true, true]);
});
