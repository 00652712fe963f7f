import { expect, test } from "bun:test";
import { startServer } from "./support.ts";

test("a sandbox's files outlast a killed server", async () => {
  await using server = await startServer();
  const alice = await server.client();
  const box = await alice.create();
  await alice.exec(box, "echo kept > note");
  await server.restart();
  expect(await alice.exec(box, "cat note")).toBe("kept\n");
});
