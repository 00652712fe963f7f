import { expect, test } from "bun:test";
import { HONEST } from "../checks/cases.ts";
import { judge, worldWithRunners } from "../checks/judge.ts";
import { useWorld } from "../drivers/contract.ts";

const current = useWorld(worldWithRunners);

test.each(HONEST)("$runner: $name passes", async (change) => {
  const { error, verification } = await judge(current(), change);
  expect(error, JSON.stringify(verification)).toBeUndefined();
  if (change.check || change.files) return;
  expect(verification.tests).toMatchObject({
    before: { passed: 1, failed: 1 },
    fixed: { count: 1, names: [expect.stringMatching(/adds$/i)] },
  });
});
