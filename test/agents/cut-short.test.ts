import { expect, test } from "bun:test";
import { standIn } from "../batch/support.ts";
import { createWorld } from "../support/world.ts";

test("an agent that dies on what might begin a secret keeps its last words", async () => {
  await using world = createWorld();
  const event = { type: "content_block_delta", index: 0, delta: { type: "text_delta", text: "I said hu" } };
  standIn(world, `echo '${JSON.stringify({ type: "stream_event", event })}'; exit 3`);
  await world.ok(["secret", "create", "wiki"], { stdin: "hush-key" });
  const profile = { mcp: { wiki: { command: "true", env: { KEY: { kind: "secret-ref", key: "wiki" } } } } };
  world.write(".", { "profile.json": JSON.stringify(profile) });
  const flags = ["--harness", "claude-code", "--profile", "profile.json", "--secret", "wiki", "--stream"];
  const { stdout, stderr } = await world.tangle(["agent", "prompt", await world.create(), "Go", ...flags]);
  expect(stderr).toContain("exited with code 3");
  expect(stdout).toContain("I said hu");
});
