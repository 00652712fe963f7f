import { expect, test } from "bun:test";
import { startServer } from "../server/support.ts";
import { createWorld } from "../support/world.ts";
import { expectSshToWork, makeKey } from "./ssh-contract.ts";

test("ssh, scp, rsync and a forwarded port work for an ordinary user, with only the keys that were named", async () => {
  // The engine is the ordinary user's. OpenSSH's client refuses to run for a user id that has no account.
  await using owner = createWorld({ ordinary: true });
  await owner.ok(["sandbox", "list"]);
  await using world = createWorld({ env: { TANGLE_HOME: owner.tangleHome } });
  const refusal = async (...args: string[]) => {
    const { exitCode, stderr } = await world.tangle(args);
    return `${exitCode} ${stderr}`;
  };
  expect(await refusal("sandbox", "create", "--ssh")).toContain("--ssh found no public key");
  await Promise.all(["id_ed25519", "stored", "stranger"].map((name) => makeKey(world, name)));
  expect(await refusal("ssh-keys", "add", "k", "--key-file", ".ssh/stored")).toContain("it is a private one");
  const { sshKey } = (await world.ok(["ssh-keys", "add", "k", "--key-file", ".ssh/stored.pub", "--json"])).json;
  expect(await world.sh("ssh-keygen -lf .ssh/stored.pub")).toContain(` ${sshKey.fingerprint} `);
  expect(await refusal("sandbox", "create", "--ssh-key", `command="id" ${sshKey.publicKey}`)).toContain(
    "not a public key",
  );
  expect(await refusal("sandbox", "create", "--ssh", "--runtime", "host")).toContain("--ssh");
  expect(await refusal("ssh", await world.create())).toMatch(/^1 .*SSH is not enabled/);

  const box = await world.create("--ssh-keys", "k", "--ssh-key-file", ".ssh/id_ed25519.pub");
  const forwarding = await expectSshToWork(world, box);
  await world.ok(["sandbox", "stop", box]);
  expect((await forwarding.finished).exitCode).toBe(255);

  const withKey = (name: string) => refusal("ssh", box, "-i", `.ssh/${name}`, "--", "-F", "none", "true");
  expect(await withKey("stored")).toBe("0 ");
  expect(await withKey("stranger")).toMatch(/^255 .*Permission denied/);
  await world.ok(["ssh-keys", "delete", "k"]);
  expect(await withKey("stored")).toMatch(/^255 .*Permission denied/);
  expect(await refusal("ssh", box, "--", "-L", "1:a:1", "-tA")).toContain("-A cannot be used");
  const asked = `ssh-agent ssh -A -F .ssh/config tangle-${box} 'echo "[$SSH_AUTH_SOCK]"'`;
  expect(await world.sh(asked)).toBe("[]\n");
});

test("through a server, ssh works until its key is revoked, and previews are refused with the way round", async () => {
  await using server = await startServer();
  const [alice, bob] = [await server.client("alice"), await server.client("bob")];
  await makeKey(alice, "id_ed25519");
  const { id, connection } = (await alice.ok(["sandbox", "create", "--ssh", "--json"])).json;
  const url = `${server.url.replace("http", "ws")}/v1/sandboxes/${id}/runtime/ssh`;
  expect(connection.ssh).toEqual({ username: "agent", port: 22, proxyCommand: `tangle ssh-proxy ${url}` });
  const forwarding = await expectSshToWork(alice, id);

  const headers = { connection: "upgrade", upgrade: "websocket" };
  const statusWith = async (key?: string) =>
    (await server.call(`GET ${new URL(url).pathname}`, { key, headers })).status;
  expect([await statusWith(), await statusWith(bob.key)]).toEqual([401, 404]);
  const asAlice = ["--api-key", alice.key, "-i", `${alice.home}/.ssh/id_ed25519`];
  expect((await bob.ok(["ssh", id, ...asAlice, "--", "-F", "none", "whoami"])).stdout).toBe("agent\n");
  expect((await alice.tangle(["preview", "create", id, "3000"])).stderr).toMatch(/through a server.*-L 3000/s);
  expect((await alice.tangle(["sandbox", "create", "--web-terminal"])).stderr).toContain("through a server");

  await server.createKey("alice");
  await server.world.ok(["serve", "keys", "revoke", alice.keyId]);
  expect((await forwarding.finished).exitCode).toBe(255);
});
