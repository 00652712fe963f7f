import { expect, test } from "bun:test";
import { until } from "../support/world.ts";
import { startServer } from "./support.ts";

test("one user's lost database stops only that user, and the log has the command that restores it", async () => {
  await using server = await startServer();
  const [alice, bob] = [await server.client("alice"), await server.client("bob")];
  const box = await alice.create("--from", await alice.repo());
  await alice.exec(box, "echo work > work.txt");
  await server.world.sh("rm .tangle/server/users/alice/state.db*");

  const { fix } = await until(() => server.logs().find(({ event }) => event === "state.damaged"));
  const refused = await alice.tangle(["sandbox", "list", "--json"]);
  expect(refused.json.error.code).toBe("STATE_DAMAGED");
  expect(refused.stdout).not.toContain(server.world.tangleHome);
  await bob.ok(["sandbox", "list"]);

  await server.world.sh(fix.replace(" tangle ", ` ${server.world.binary} `));
  expect(await alice.exec(box, "cat README.md work.txt")).toBe("hello\nwork\n");
});
