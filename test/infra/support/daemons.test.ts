// The driver's tests trust these daemons, so a fault here is not the driver's.
import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { processesWith, uniqueSeconds, until } from "../../support/world.ts";
import { type Daemon, startDockerd, startPodman } from "./daemons.ts";
import { DEBIAN_PATH } from "./paths.ts";
import { startSshd } from "./sshd.ts";

describe.each([
  ["dockerd", startDockerd],
  ["Podman", startPodman],
])("a private %s", (_name, start) => {
  let daemon: Daemon;
  beforeAll(async () => {
    daemon = await start();
  });
  afterAll(() => daemon[Symbol.asyncDispose]());

  async function startSleeper(on: Daemon) {
    const seconds = uniqueSeconds();
    const body = JSON.stringify({
      Image: await on.importImage("musl"),
      Cmd: ["sleep", seconds],
      HostConfig: { NetworkMode: "none", Init: true },
    });
    const headers = { "content-type": "application/json" };
    const { Id } = await (await on.api("/containers/create", { method: "POST", headers, body })).json();
    expect(await (await on.api(`/containers/${Id}/start`, { method: "POST" })).text()).toBe("");
    await until(() => processesWith(seconds).length > 0);
    return { id: Id, seconds };
  }

  test("keeps its containers through a crash", async () => {
    const { id } = await startSleeper(daemon);
    await daemon.kill();
    await expect(daemon.api("/_ping")).rejects.toThrow();
    await daemon.restart();
    expect((await daemon.api(`/containers/${id}/json`)).status).toBe(200);
  });

  test("takes its containers with it when disposed of", async () => {
    const other = await start();
    const { seconds } = await startSleeper(other);
    await other[Symbol.asyncDispose]();
    expect(processesWith(seconds)).toEqual([]);
  });

  test("answers over ssh", async () => {
    const tag = await daemon.importImage("musl");
    await using sshd = await startSshd(daemon.host);
    const ssh = Bun.spawn(["sh", "-c", sshd.sshWrapper, "ssh", sshd.url, "docker system dial-stdio"], {
      env: { PATH: DEBIAN_PATH },
      stdin: "pipe",
    });
    ssh.stdin.write("GET /images/json HTTP/1.0\r\n\r\n");
    expect(await ssh.stdout.text()).toContain(tag);
  });
});
