import { expect, test } from "bun:test";
import { join } from "node:path";
import { startDockerd } from "./support/daemons.ts";
import { dockerWorld, remainsOf } from "./support/docker-world.ts";

test("a copy of a home leaves the original's volumes alone, and takes them over once the original has gone", async () => {
  await using daemon = await startDockerd();
  await using world = dockerWorld(daemon.host, await daemon.importImage("tools"));
  const [first, second] = [await world.create(), await world.create()];
  for (const box of [first, second]) await world.exec(box, "echo work > work.txt");
  await world.ok(["engine", "stop"]);
  await world.sh("cp -a .tangle copy");
  const inCopy = { env: { TANGLE_HOME: join(world.home, "copy") } };

  const refused = await world.tangle(["exec", second, "--json", "--", "rm work.txt"], inCopy);
  expect(refused.json.error.what).toContain(`belongs to the Tangle home ${world.tangleHome}`);
  await world.ok(["sandbox", "delete", first, "--force"], inCopy);
  expect(await world.exec(first, "cat work.txt")).toBe("work\n");

  await world.ok(["engine", "stop"]);
  await world.sh("rm -r .tangle");
  expect((await world.ok(["exec", second, "--", "cat work.txt"], inCopy)).stdout).toBe("work\n");
  await world.ok(["sandbox", "delete", second, "--force"], inCopy);
  await world.ok(["engine", "stop"], inCopy);
  expect(await remainsOf(daemon, second)).toEqual([]);
});
