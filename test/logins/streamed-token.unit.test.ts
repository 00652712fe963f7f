import { expect, test } from "bun:test";
import type { Login } from "../../src/engine/logins/find.ts";
import { hidingStreamedTokens } from "../../src/engine/logins/with-login.ts";
import { reader } from "../../src/harnesses/pi/reader.ts";

test("a token that the model repeats in pieces is hidden, and no other text is lost", () => {
  const hiding = hidingStreamedTokens({ secrets: new Set(["dummy-access-token"]) } as Login, reader());
  const events = [..."It is dummy-access-token, not dummy-acc"].flatMap((delta) =>
    hiding.read({ type: "message_update", assistantMessageEvent: { type: "text_delta", delta } }),
  );
  events.push(...(hiding.exited?.(1, "") ?? []));
  expect(events.map((event) => (event.type === "text" ? event.delta : "")).join("")).toBe(
    "It is [login], not dummy-acc",
  );
});
