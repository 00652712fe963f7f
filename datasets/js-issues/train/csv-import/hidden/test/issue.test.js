import assert from "node:assert/strict";
import { test } from "node:test";
import { importRecords } from "../src/index.js";

test("keeps a line break in a cell", () => {
  assert.deepEqual(importRecords('a,b\n1,"x\ny"\n2,z'), [
    { a: "1", b: "x\ny" },
    { a: "2", b: "z" },
  ]);
});

test("keeps blank lines and CRLF in a cell", () => {
  assert.deepEqual(importRecords('a\r\n"x\r\n\r\ny"\r\n\r\n'), [{ a: "x\r\n\r\ny" }]);
});

test("reads escaped quotes around a break", () => {
  assert.deepEqual(importRecords('a,b\n"6""\n""wide""",2'), [{ a: '6"\n"wide"', b: "2" }]);
});

test("reads an empty file", () => {
  assert.deepEqual(importRecords(""), []);
});
