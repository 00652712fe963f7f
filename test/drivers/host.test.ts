import { expect, test } from "bun:test";
import { createWorld } from "../support/world.ts";
import { driverContract } from "./contract.ts";
import { limitsContract } from "./limits.ts";

const hostWorld = () => createWorld({ env: { TANGLE_RUNTIME: "host" } });

driverContract("host", hostWorld);
limitsContract("host", hostWorld, []);

test("says that it does not isolate, and still keeps the key out of the environment", async () => {
  await using world = hostWorld();
  const { stdout, stderr } = await world.ok(["sandbox", "create"]);
  expect(stderr).toContain("does not isolate");
  expect(await world.exec(stdout.trim(), "env")).not.toContain("API_KEY");
});

test.each([
  ["--cpu", "1"],
  ["--network", "none"],
  ["--allow-host", "example.com"],
])("refuses %s by name", async (flag, value) => {
  await using world = hostWorld();
  const { exitCode, stderr } = await world.tangle(["sandbox", "create", flag, value]);
  expect([exitCode, stderr]).toEqual([64, expect.stringContaining(`cannot honour ${flag}`)]);
});
