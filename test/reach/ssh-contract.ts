// What OpenSSH's own clients and rsync can do in a sandbox, on any runtime or server.
import { expect } from "bun:test";
import { until, type World } from "../support/world.ts";

export const makeKey = (world: World, name: string) =>
  world.sh(`mkdir -p .ssh; ssh-keygen -q -t ed25519 -N "" -f .ssh/${name}`);

/** `box` lets `~/.ssh/id_ed25519` in. ssh reads the real home's files unless it is told of others. */
export async function expectSshToWork(world: World, box: string) {
  const identity = ["-i", ".ssh/id_ed25519"];
  const script = 'echo "$PWD $HOME $PATH $HTTPS_PROXY"';
  const ran = await world.tangle(["ssh", box, ...identity, "--", "-F", "none", `${script}; cat; exit 7`], {
    stdin: "in",
  });
  expect([ran.stderr, ran.exitCode, ran.stdout]).toEqual(["", 7, `${await world.exec(box, script)}in`]);

  const { host, config } = (await world.ok(["ssh", box, ...identity, "--config", "--json"])).json;
  world.write(".ssh", { config });
  const ssh = "ssh -F .ssh/config";
  expect(await world.sh(`printf 'tty; exit\\n' | ${ssh} -tt ${host}`)).toMatch(/\/dev\/pts\/\d/);
  await world.sh(
    `head -c 8000000 /dev/urandom > big; scp -F .ssh/config big ${host}:; scp -F .ssh/config ${host}:big back; cmp big back`,
  );
  expect(await world.exec(box, "wc -c < big")).toBe("8000000\n");
  await world.sh(`rsync -e "${ssh}" ${host}:big synced; cmp big synced`);

  // An editor leaves its server running, and reaches it with a forwarded port.
  await world.sh(`${ssh} ${host} 'nohup python3 -m http.server 8123 --bind 127.0.0.1 > /dev/null 2>&1 &'`);
  const forwarding = world.spawn([...ssh.split(" "), "-N", "-L", `${world.home}/port.sock:localhost:8123`, host]);
  const answer = await until(() => fetch("http://box/big", { unix: `${world.home}/port.sock` }).catch(() => undefined));
  expect((await answer.bytes()).length).toBe(8_000_000);
  return forwarding;
}
