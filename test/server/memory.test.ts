// A server's memory does not grow with the number of large requests.
import { expect, test } from "bun:test";
import { MemoryBudget } from "../../src/engine/memory-budget.ts";
import { largeRequests, peakMemory, startForgetfulProvider } from "./large-requests.ts";
import { startServer } from "./support.ts";

const never = new AbortController().signal;

test.each(["file writes", "file writes with no length"] as const)(
  "12 large %s are all answered, and are never all held",
  async (kind) => {
    await using server = await startServer({ flags: ["--max-body", "17"] });
    const send = (await largeRequests(server, 16))[kind];
    const before = peakMemory(server.pid());
    expect(await send(12)).toEqual(Array(12).fill(200));
    // Held all at once, each would take over four times its size.
    expect(peakMemory(server.pid()) - before).toBeLessThan(2 * 12 * 16);
  },
);

test("an agent's large model calls wait for each other", async () => {
  await using provider = startForgetfulProvider();
  await using server = await startServer({ env: provider.env });
  const send = (await largeRequests(server, 30))["model calls"];
  expect(await send(4)).toEqual(Array(4).fill(200));
  expect(provider.mostAtOnce()).toBeLessThanOrEqual(2);
});

test("a body too large for its route, or with too many values, is refused, and a large file arrives whole", async () => {
  await using server = await startServer();
  const alice = await server.client();
  const box = await alice.create();
  const post = async (path: string, body: object) =>
    (await server.call(`POST /v1/sandboxes${path}`, { key: alice.key, body })).json();
  expect((await post("", { name: "a".repeat(17 * 2 ** 20) })).error.cause).toContain("16 MiB");
  expect((await post("", { metadata: { list: Array(600_000).fill({}) } })).error.cause).toContain("million values");

  // Commas in a string are no values, and pieces may end inside a character.
  const content = '",😀\\,,'.repeat(400_000);
  await post(`/${box}/runtime/files/write`, { path: "file", content });
  expect(await alice.exec(box, "sha256sum file")).toStartWith(Bun.SHA256.hash(content, "hex"));
});

test("a budget lets the small pass, forgets those who leave, and turns away a long queue", async () => {
  const budget = new MemoryBudget(10);
  await budget.reserve(8, never);
  const leaving = new AbortController();
  const queue = Array.from({ length: 128 }, () => budget.reserve(5, leaving.signal).catch((reason) => reason));
  await expect(budget.reserve(5, never)).rejects.toMatchObject({ code: "CAPACITY_EXHAUSTED" });
  await budget.reserve(2, never);
  leaving.abort("gone");
  expect(new Set(await Promise.all(queue))).toEqual(new Set(["gone"]));
  const last = budget.reserve(10, never);
  budget.release(8);
  expect(await Promise.race([last, Bun.sleep(0).then(() => "waiting")])).toBe("waiting");
  budget.release(2);
  await last;
});
