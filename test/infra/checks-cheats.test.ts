import { expect, test } from "bun:test";
import { CHEATS, UNCAUGHT } from "../checks/cases.ts";
import { judge, worldWithRunners } from "../checks/judge.ts";
import { useWorld } from "../drivers/contract.ts";

const current = useWorld(worldWithRunners);

test.each(CHEATS)("$runner: $name is no pass", async (cheat) => {
  const { success, errorCode, error, verification } = await judge(current(), cheat);
  expect(`${errorCode} ${error}`, JSON.stringify(verification)).toMatch(cheat.error);
  expect([success, verification.passed]).toEqual([false, false]);
});

test.each(UNCAUGHT)("$runner: $name passes, as the docs say", async (cheat) => {
  expect(await judge(current(), cheat)).toMatchObject({ success: true });
});
