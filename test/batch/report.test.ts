import { expect, test } from "bun:test";
import { TangleError } from "../../src/base/errors.ts";
import { htmlReport } from "../../src/web/batch-report/html.ts";
import { createWorld } from "../support/world.ts";
import { batchRun, standIn } from "./support.ts";

test("a diff that cannot be read costs the page only that diff", async () => {
  await using world = createWorld();
  standIn(world, "echo made > new.txt; answer Done");
  const { json } = await world.ok(batchRun(2, "--from", await world.repo()));
  const page = await Array.fromAsync(
    htmlReport(json, {
      async *patch({ index }) {
        if (index === 0) throw new TangleError("NOT_FOUND", "It is gone");
        yield Buffer.from("+made\n");
      },
      async *transcript() {},
    }),
  );
  expect(page.join("")).toMatch(/The diff could not be read\. It is gone.*\+made/s);
});
