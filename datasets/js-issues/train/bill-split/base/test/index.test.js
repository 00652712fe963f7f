import assert from "node:assert/strict";
import { test } from "node:test";
import { splitBill } from "../src/index.js";

test("splits by portion", () => {
  assert.deepEqual(splitBill(900, { ann: 2, bo: 1 }), { ann: 600, bo: 300 });
});

test("needs a payer", () => {
  assert.throws(() => splitBill(900, {}), RangeError);
});
