// The docker runtime on real daemons: dockerd, Podman, and dockerd behind sshd.
import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { driverContract, useWorld } from "../drivers/contract.ts";
import { isolationContract } from "../drivers/isolation.ts";
import { limitsContract } from "../drivers/limits.ts";
import { snapshotsHold } from "../drivers/snapshots.ts";
import { workspaceContract } from "../drivers/workspace.ts";
import { processesWith, uniqueSeconds, until } from "../support/world.ts";
import { type Daemon, startDockerd, startPodman } from "./support/daemons.ts";
import { dockerWorld, remainsOf } from "./support/docker-world.ts";
import { startSshd } from "./support/sshd.ts";

describe.each([
  ["Docker", startDockerd],
  ["Podman", startPodman],
])("%s", (name, start) => {
  let daemon: Daemon;
  let image: string;
  beforeAll(async () => {
    daemon = await start();
    image = await daemon.importImage("tools");
  });
  afterAll(() => daemon[Symbol.asyncDispose]());

  const makeWorld = () => dockerWorld(daemon.host, image);
  driverContract("driver", makeWorld);
  isolationContract("driver", makeWorld);
  limitsContract("driver", makeWorld);
  if (name === "Docker") workspaceContract("driver", makeWorld);

  describe("containers", () => {
    const current = useWorld(makeWorld);
    const inspect = async (box: string) => (await daemon.api(`/containers/tangle-${box}/json`)).json();

    test("are labelled, mount nothing of this machine, and have a user with a name", async () => {
      const box = await current().create("--from", await current().repo());
      const { Mounts, Config } = await inspect(box);
      expect(Mounts.map(({ Type }: { Type: string }) => Type)).toEqual(["volume", "volume"]);
      expect(Config.Labels["tangle.sandbox"]).toBe(box);
      expect(await current().exec(box, "whoami; pwd; echo ~")).toBe("agent\n/workspace\n/home/agent\n");
    });

    if (name === "Docker") test("snapshots and branches hold every file", () => snapshotsHold(current()));

    test("deleting a running or a stopped sandbox leaves no container or volume", async () => {
      const [running, stopped] = [await current().create(), await current().create()];
      await current().ok(["sandbox", "stop", stopped]);
      expect(await remainsOf(daemon, running)).toHaveLength(3);
      await current().ok(["sandbox", "delete", "--force", running, stopped]);
      expect([await remainsOf(daemon, running), await remainsOf(daemon, stopped)]).toEqual([[], []]);
    });

    test("a sandbox stays on its daemon when the user's setting changes", async () => {
      const box = await current().create();
      await current().exec(box, "touch kept");
      await current().ok(["sandbox", "stop", box]);
      const env = { DOCKER_HOST: `unix://${current().folder}/elsewhere.sock` };
      expect((await current().ok(["exec", box, "--", "ls"], { env })).stdout).toBe("kept\n");
    });

    test("the daemon is found through the current context", async () => {
      const meta = JSON.stringify({ Name: "vm", Endpoints: { docker: { Host: daemon.host } } });
      const key = Bun.SHA256.hash("vm", "hex");
      current().write(".docker", {
        "config.json": '{"currentContext":"vm"}',
        [`contexts/meta/${key}/meta.json`]: meta,
      });
      const { json } = await current().ok(["sandbox", "create", "--json"], { env: { DOCKER_HOST: undefined } });
      expect(await remainsOf(daemon, json.id)).toHaveLength(3);
    });

    test("the daemon is reached over TLS with a client certificate, and an unknown server is refused", async () => {
      const world = current();
      await world.sh(`mkdir -p tls wrong; for at in tls wrong; do
        openssl req -x509 -newkey rsa:2048 -nodes -keyout $at/key.pem -out $at/cert.pem -subj /CN=$at -addext subjectAltName=IP:127.0.0.1
        cp $at/cert.pem $at/ca.pem; done`);
      const listen =
        "OPENSSL-LISTEN:2376,bind=127.0.0.1,reuseaddr,fork,cert=tls/cert.pem,key=tls/key.pem,cafile=tls/ca.pem";
      const front = world.spawn(["socat", "-d", "-d", listen, `UNIX-CONNECT:${daemon.socket}`]);
      await until(() => front.output("stderr").includes("listening"));
      const env = (folder: string) => ({
        DOCKER_HOST: "tcp://127.0.0.1:2376",
        DOCKER_TLS_VERIFY: "1",
        DOCKER_CERT_PATH: `${world.home}/${folder}`,
      });
      const refused = await world.tangle(["sandbox", "create"], { env: env("wrong") });
      const box = (await world.ok(["sandbox", "create"], { env: env("tls") })).stdout.trim();
      expect([refused.exitCode, await world.exec(box, "whoami")]).toEqual([69, "agent\n"]);
      await world.ok(["sandbox", "delete", "--force", box]);
      front.child.kill();
    });

    test("a volume removed behind its back is an error, not an empty workspace", async () => {
      const box = await current().create("--from", await current().repo());
      await current().ok(["sandbox", "stop", box]);
      expect((await daemon.api(`/volumes/tangle-${box}-workspace`, { method: "DELETE" })).ok).toBe(true);
      expect((await current().tangle(["sandbox", "diff", box, "--json"])).json.error.what).toContain("files are gone");
    });

    test("GPU flags reach the daemon, which has no GPU here and says so", async () => {
      const flags = [
        "--environment",
        image,
        "--name",
        "gpu",
        "--accelerator-kind",
        "nvidia-l4",
        "--accelerator-count",
        "2",
      ];
      const { exitCode, json } = await current().tangle(["sandbox", "create", "--json", ...flags]);
      expect([exitCode, json.error.cause]).toEqual([69, expect.stringMatching(/nvidia.*gpu/)]);
      const attached = await current().tangle([
        "sandbox",
        "gpu",
        "run",
        await current().create("-n", "plain"),
        "--max-lifetime",
        "60",
        "--",
        "true",
      ]);
      expect([attached.exitCode, attached.stderr]).toEqual([69, expect.stringMatching(/nvidia.*gpu/)]);
      expect(await current().exec("plain", "echo as before")).toBe("as before\n");
      const sized = await current().tangle(["sandbox", "create", "--accelerator-memory", "24"]);
      expect([sized.exitCode, sized.stderr]).toEqual([64, expect.stringContaining("--accelerator-memory")]);
    });

    test("a missing image is pulled, and the error says how to go on", async () => {
      const asked: string[] = [];
      using registry = Bun.listen({
        hostname: "127.0.0.1",
        port: 0,
        socket: {
          data(socket, bytes) {
            asked.push(bytes.toString());
            socket.end("HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n");
          },
        },
      });
      const missing = `127.0.0.1:${registry.port}/nothing:1`;
      const { exitCode, json } = await current().tangle(["sandbox", "create", "--json", "--environment", missing]);
      expect([exitCode, json.error.fix.command]).toEqual([69, `${name.toLowerCase()} pull ${missing}`]);
      expect(asked).not.toBeEmpty();
    });

    test("an image without the chosen agent exits 69 with the install command", async () => {
      const box = await current().create();
      const { exitCode, json } = await current().tangle(["agent", "prompt", box, "Hi", "--harness", "codex", "--json"]);
      expect([exitCode, json.error.cause]).toEqual([69, "there is no codex in the sandbox"]);
      expect(json.error.fix.command).toContain("@openai/codex");
    });

    test("doctor and environments list name the daemon and its images, and build nothing", async () => {
      const { checks } = (await current().ok(["doctor", "--json"])).json;
      expect(checks).toContainEqual(
        expect.objectContaining({ name: "docker", ok: true, detail: expect.stringContaining(name) }),
      );
      expect((await current().ok(["environments", "list", "--json"])).json).toMatchObject([
        { name: "universal", default: true, ready: false },
        { name: image, ready: true },
      ]);
    });

    test("killing the daemon loses no workspace", async () => {
      const world = current();
      const box = await world.create("--from", await world.repo());
      const seconds = uniqueSeconds();
      const running = world.start(["exec", box, "--json", "--", `echo saved > work.txt; sleep ${seconds}`]);
      await until(async () => (await world.exec(box, "ls")).includes("work.txt"));
      await daemon.kill();
      expect((await running.finished).json.error.code).toBe("SANDBOX_LOST");
      for (const args of [["exec", box, "--", "true"], ["sandbox", "delete", box, "--force"], ["doctor"]]) {
        const { exitCode, stdout, stderr } = await world.tangle(args);
        expect([exitCode, stdout + stderr]).toEqual([69, expect.stringContaining("no daemon is running")]);
      }
      await daemon.restart();
      expect(await world.exec(box, "cat work.txt")).toBe("saved\n");
      expect(processesWith(`sleep ${seconds}`)).toEqual([]);
    });
  });

  test("after all of that, nothing of any sandbox is left", async () => {
    expect(await remainsOf(daemon)).toEqual([]);
  });
});

describe("Docker over ssh", () => {
  let daemon: Daemon;
  let sshd: Awaited<ReturnType<typeof startSshd>>;
  let image: string;
  beforeAll(async () => {
    daemon = await startDockerd();
    [sshd, image] = await Promise.all([startSshd(daemon.host), daemon.importImage("tools")]);
  });
  afterAll(async () => {
    await sshd[Symbol.asyncDispose]();
    await daemon[Symbol.asyncDispose]();
  });

  function makeWorld(url = sshd.url) {
    const world = dockerWorld(url, image);
    world.write("bin", { ssh: sshd.sshWrapper });
    return world;
  }
  driverContract("driver", makeWorld);

  test("a login that fails gives ssh's own reason", async () => {
    await using world = makeWorld(sshd.url.replace("root@", "nobody-here@"));
    const { exitCode, json } = await world.tangle(["sandbox", "create", "--json"]);
    expect([exitCode, json.error.cause]).toEqual([69, expect.stringContaining("Permission denied")]);
  });
});
