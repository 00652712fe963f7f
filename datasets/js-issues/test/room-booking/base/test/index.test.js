import assert from "node:assert/strict";
import { test } from "node:test";
import { freeSlots, hoursBooked } from "../src/index.js";

test("finds the gaps", () => {
  assert.deepEqual(
    freeSlots(
      [
        [13, 14],
        [9, 11],
      ],
      [8, 18],
    ),
    [
      [8, 9],
      [11, 13],
      [14, 18],
    ],
  );
});

test("counts an overlap once", () => {
  assert.equal(
    hoursBooked([
      [9, 11],
      [10, 12],
    ]),
    3,
  );
});
