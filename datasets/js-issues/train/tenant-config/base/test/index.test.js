import assert from "node:assert/strict";
import { test } from "node:test";
import { loadSettings } from "../src/index.js";

test("later layers win", () => {
  assert.equal(loadSettings({ locale: "fr" }, { locale: "de" }).locale, "de");
});

test("keeps siblings", () => {
  assert.equal(loadSettings({ theme: { colour: "red" } }).theme.font.size, 14);
});
