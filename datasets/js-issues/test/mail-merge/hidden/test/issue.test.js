import assert from "node:assert/strict";
import { test } from "node:test";
import { render } from "../src/index.js";

test("dollar signs are text", () => {
  for (const name of ["$$", "$&", "a$'b", "$`"]) assert.equal(render("Hi {{name}}!", { name }), `Hi ${name}!`);
});

test("values are not templates", () => {
  assert.equal(render("{{a}} {{b}}", { a: "{{b}}", b: "{{a}}" }), "{{b}} {{a}}");
});

test("any own name works, and no other", () => {
  assert.equal(render("{{first-name}} {{constructor}}", { "first-name": "Al" }), "Al {{constructor}}");
});
