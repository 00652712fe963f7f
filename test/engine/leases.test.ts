import { expect, test } from "bun:test";
import { takeLease } from "../../src/engine/runs/journals.ts";
import { openStore } from "../../src/engine/store/open.ts";
import { createWorld } from "../support/world.ts";

test("a lease that is asked for just before its holder's connection closes goes to one asker", async () => {
  await using world = createWorld();
  const store = openStore(world.write("store", {}));
  const ask = async ({ signal } = new AbortController()) => takeLease({ store, signal }, "run_1");
  const holder = new AbortController();
  await ask(holder);
  const asked = Promise.allSettled([ask(), ask()]);
  holder.abort();
  expect(await asked).toMatchObject([{ status: "fulfilled" }, { reason: { code: "IN_PROGRESS" } }]);
});
