import assert from "node:assert/strict";
import { test } from "node:test";
import { page } from "../src/index.js";

test("goes on from the cursor", () => {
  const entries = [1, 2, 3].map((id) => ({ id, at: id }));
  assert.deepEqual(page(entries, 2, page(entries, 2).next), { items: [entries[0]], next: undefined });
});
