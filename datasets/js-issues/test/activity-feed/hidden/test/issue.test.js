import assert from "node:assert/strict";
import { test } from "node:test";
import { page } from "../src/index.js";

function scroll(entries, size, between = () => {}) {
  const ids = [];
  let cursor;
  do {
    const { items, next } = page(entries, size, cursor);
    ids.push(...items.map(({ id }) => id));
    cursor = next;
    between();
  } while (cursor && ids.length < 50);
  return ids;
}
const imported = () => [5, 5, 5, 5, 9, 1].map((at, id) => ({ id, at }));

test("each entry appears once at any size", () => {
  for (const size of [1, 2, 3, 4]) assert.deepEqual(scroll(imported(), size), [4, 3, 2, 1, 0, 5]);
});

test("new entries do not shift the pages", () => {
  const entries = imported();
  assert.deepEqual(
    scroll(entries, 2, () => entries.push({ id: entries.length, at: 99 })),
    [4, 3, 2, 1, 0, 5],
  );
});
