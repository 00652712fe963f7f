import assert from "node:assert/strict";
import { test } from "node:test";
import { createQueue } from "../src/index.js";

test("runs jobs in turn", async () => {
  const queue = createQueue(1);
  const all = [1, 2].map((n) => queue.add(async () => n));
  assert.deepEqual(queue.status(), { running: 1, waiting: 1 });
  assert.deepEqual(await Promise.all(all), [1, 2]);
});
