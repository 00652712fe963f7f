import assert from "node:assert/strict";
import { test } from "node:test";
import { readRecords } from "../src/index.js";

const bytesOf = (text) => [...Buffer.from(text)].map((byte) => Buffer.of(byte));

test("characters of every width survive any split", async () => {
  assert.deepEqual(await readRecords(bytesOf('"Zoë"\n"東京"\n"🙂"')), ["Zoë", "東京", "🙂"]);
});

test("two streams do not mix", async () => {
  assert.deepEqual(await Promise.all(['"東"', '"🙂"'].map((text) => readRecords(bytesOf(text)))), [["東"], ["🙂"]]);
});
