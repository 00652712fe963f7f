import assert from "node:assert/strict";
import { test } from "node:test";
import { createQueue } from "../src/index.js";

const tick = () => new Promise(setImmediate);

test("a job that waits behind a failure runs", async () => {
  const queue = createQueue(1);
  const failed = queue.add(() => Promise.reject(new Error("offline")));
  let ran = false;
  queue.add(() => {
    ran = true;
  });
  await assert.rejects(failed, /offline/);
  await tick();
  assert.ok(ran);
});

test("a throw frees exactly one place", async () => {
  const queue = createQueue(1);
  await assert.rejects(queue.add(() => JSON.parse("{")));
  for (let n = 0; n < 3; n++) queue.add(() => new Promise(() => {}));
  await tick();
  assert.deepEqual(queue.status(), { running: 1, waiting: 2 });
});
