import { expect, test } from "bun:test";
import { Redactor } from "../../src/engine/profiles/redact.ts";

test("a token that the model repeats in pieces is hidden, and no other text is lost", () => {
  const tokens = new Set<string>();
  const redactor = new Redactor({}, tokens);
  // A token becomes known only after the turn has begun.
  tokens.add("dummy-access-token");
  const events = [..."It is dummy-access-token, not dummy-acc"].flatMap((delta) =>
    redactor.events({ type: "text", delta }),
  );
  events.push(...redactor.flush());
  expect(events.map((event) => (event.type === "text" ? event.delta : "")).join("")).toBe(
    "It is [login], not dummy-acc",
  );
});
