import assert from "node:assert/strict";
import { test } from "node:test";
import { readRecords } from "../src/index.js";

test("joins a line across chunks", async () => {
  assert.deepEqual(await readRecords(['{"a"', ":1}\n\n2"].map((text) => Buffer.from(text))), [{ a: 1 }, 2]);
});
