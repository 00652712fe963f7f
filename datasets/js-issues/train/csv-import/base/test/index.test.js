import assert from "node:assert/strict";
import { test } from "node:test";
import { importRecords } from "../src/index.js";

test("reads quoted commas", () => {
  assert.deepEqual(importRecords('a,b\n1,"x, y"\n'), [{ a: "1", b: "x, y" }]);
});

test("fills short rows", () => {
  assert.deepEqual(importRecords("a,b\r\n1\r\n"), [{ a: "1", b: "" }]);
});
