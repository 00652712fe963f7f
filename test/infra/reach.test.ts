import { expect, test } from "bun:test";
import { expectSshToWork, makeKey } from "../reach/ssh-contract.ts";
import { startDockerd } from "./support/daemons.ts";
import { dockerWorld } from "./support/docker-world.ts";

test("SSH and a preview reach a container that has no network", async () => {
  await using daemon = await startDockerd();
  await using world = dockerWorld(daemon.host, await daemon.importImage("tools"));
  await makeKey(world, "id_ed25519");
  const box = await world.create("--ssh");
  const forwarding = await expectSshToWork(world, box);
  const started = await world.ok(["preview", "start", box, "--command", "python3 -m http.server 8000"]);
  const { host, port, search } = new URL(started.stdout);
  const listing = await fetch(`http://127.0.0.1:${port}/${search}`, { headers: { host } });
  expect(await listing.text()).toContain('href="big"');
  await world.ok(["sandbox", "stop", box]);
  await forwarding.finished;
});
