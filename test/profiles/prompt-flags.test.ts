import { expect, test } from "bun:test";
import { createWorld } from "../support/world.ts";

test("with --from, the profile and --skills reach the agent once, and its sandbox's later prompts too", async () => {
  await using world = createWorld();
  world.write(".", {
    "p.json": JSON.stringify({ harness: "pi", prompt: { appendSystemPrompt: "Speak like a heron." } }),
    "wading/SKILL.md": "---\nname: wading\ndescription: How to stand in a pond\n---\nStand still.",
  });
  world.model.setScript(({ system }) => ({ text: String(system.match(/like a heron|stand in a pond/g)?.sort()) }));
  const flags = ["--from", await world.repo(), "--profile", "p.json", "--skills", "wading", "--json"];
  const first = (await world.ok(["agent", "prompt", "Hi", ...flags])).json;
  const second = (await world.ok(["agent", "prompt", first.sandboxId, "Again", "--json"])).json;
  const expected = { harness: "pi", response: "like a heron,stand in a pond" };
  expect([first, second]).toMatchObject([expected, expected]);
});
