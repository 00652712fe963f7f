import { expect, test } from "bun:test";
import { join } from "node:path";
import { CALLER_HEADER } from "../../src/base/local-engine.ts";
import { createWorld } from "../support/world.ts";
import { openWindow } from "./tmux.ts";

test("the stored error of an agent that crashed holds none of its sandbox's secrets", async () => {
  await using world = createWorld();
  world.write("bin", { pi: '#!/bin/sh\necho "bad token $WIKI_TOKEN"; exit 3\n' });
  await world.ok(["secret", "create", "WIKI_TOKEN"], { stdin: "open-sesame" });
  await world.ok(["sandbox", "list"]);
  // With no `secretNames`, the prompt does not bring the value along, as it never does through a server.
  const made = await fetch("http://engine/v1/sandboxes", {
    unix: join(world.tangleHome, "engine.sock"),
    method: "POST",
    headers: { [CALLER_HEADER]: btoa(JSON.stringify(world.env)) },
    body: JSON.stringify({ secrets: ["WIKI_TOKEN"] }),
  });
  const { id: box } = await made.json();
  await using window = await openWindow(world);
  const ended = await window.tangle("agent", "prompt", box, "Hello", "--interactive", "--harness", "pi");
  expect((await ended()).text).toMatch(/pi exited with code 3.*bad token \[secret]/s);
});
