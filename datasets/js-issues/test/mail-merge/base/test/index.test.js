import assert from "node:assert/strict";
import { test } from "node:test";
import { render } from "../src/index.js";

test("fills every slot", () => {
  assert.equal(render("{{a}} {{a}} {{b}}", { a: 0 }), "0 0 {{b}}");
});

test("escapes for HTML", () => {
  assert.equal(render("<b>{{a}}</b>", { a: "<i>" }, { html: true }), "<b>&lt;i&gt;</b>");
});
