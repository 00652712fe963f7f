import assert from "node:assert/strict";
import { test } from "node:test";
import { freeSlots, hoursBooked } from "../src/index.js";

test("bookings inside another free nothing", () => {
  assert.deepEqual(
    freeSlots(
      [
        [10, 11],
        [8, 16],
        [12, 13],
        [15, 17],
      ],
      [8, 18],
    ),
    [[17, 18]],
  );
});

test("nor do they shorten the hours", () => {
  assert.equal(
    hoursBooked([
      [9, 17],
      [9, 10],
      [12, 13],
    ]),
    8,
  );
});
