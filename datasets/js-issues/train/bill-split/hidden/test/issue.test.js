import assert from "node:assert/strict";
import { test } from "node:test";
import { splitBill } from "../src/index.js";

function assertFair(cents, weights) {
  const shares = Object.values(splitBill(cents, { ...weights }));
  const sum = (list) => list.reduce((a, b) => a + b);
  assert.equal(sum(shares), cents);
  for (const [at, share] of shares.entries())
    assert.ok(Number.isInteger(share) && Math.abs(share - (cents * weights[at]) / sum(weights)) < 1);
}

test("even splits add up", () => {
  for (let cents = 1; cents < 60; cents++) assertFair(cents, [1, 1, 1, 1, 1, 1, 1]);
});

test("whoever had nothing pays nothing", () => {
  assertFair(101, [0, 1, 1, 0]);
});

test("refunds add up", () => {
  assertFair(-1001, [3, 2, 2]);
});
