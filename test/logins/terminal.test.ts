import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { until } from "../support/world.ts";
import { createSubscriber, saveLogin } from "./vendor.ts";

test.each(["claude-code", "codex"])(
  "%s's own interface runs on a login, and hands back its renewal",
  async (harness) => {
    await using world = await createSubscriber();
    const file = saveLogin(world, harness, world.vendor.issue(-60));
    await world.ok(["agent", "prompt", await world.create(), "Count the herons", "--interactive", "--json"]);
    await until(() => world.model.requests.some(({ raw }) => raw.includes("Count the herons")));
    await until(() => readFileSync(file, "utf8").includes(world.vendor.latest.refresh));
    expect(world.vendor).toMatchObject({ renewals: 1, refused: 0 });
  },
);
