// A real sshd on loopback, whose sessions find one private container daemon.
import { existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { writeFiles } from "../../support/world.ts";
import { DEBIAN_PATH } from "./paths.ts";
import { makeServiceFolder, startService } from "./service.ts";

const ADDRESS = "127.0.0.1";

function freePort() {
  using listener = Bun.listen({ hostname: ADDRESS, port: 0, socket: { data() {} } });
  return listener.port;
}

/** Returns the public key. */
async function makeKey(path: string) {
  await Bun.$`ssh-keygen -q -t ed25519 -N "" -f ${path}`;
  return readFileSync(`${path}.pub`, "utf8");
}

export async function startSshd(dockerHost: string) {
  const folder = makeServiceFolder("sshd");
  const port = freePort();
  writeFiles(folder, {
    authorized_keys: await makeKey(join(folder, "user_key")),
    known_hosts: `[${ADDRESS}]:${port} ${await makeKey(join(folder, "host_key"))}`,
    sshd_config: `ListenAddress ${ADDRESS}:${port}
      HostKey ${folder}/host_key
      PidFile ${folder}/sshd.pid
      AuthorizedKeysFile ${folder}/authorized_keys
      AuthenticationMethods publickey
      StrictModes no
      PermitUserRC no
      DisableForwarding yes
      SetEnv HOME=${folder} PATH=${DEBIAN_PATH} DOCKER_HOST=${dockerHost}\n`,
    ssh_config: `IdentityFile ${folder}/user_key
      IdentitiesOnly yes
      IdentityAgent none
      UserKnownHostsFile ${folder}/known_hosts
      GlobalKnownHostsFile none
      StrictHostKeyChecking yes\n`,
  });
  // sshd confines its unprivileged half here.
  mkdirSync("/run/sshd", { recursive: true, mode: 0o755 });
  const service = await startService({
    folder,
    command: ["/usr/sbin/sshd", "-D", "-e", "-f", join(folder, "sshd_config")],
    isReady: () => existsSync(join(folder, "sshd.pid")),
  });
  return {
    url: `ssh://root@${ADDRESS}:${port}`,
    /** The text of an `ssh` to put first on PATH. The real one finds ~/.ssh without looking at HOME. */
    sshWrapper: `#!/bin/sh\nexec /usr/bin/ssh -F ${folder}/ssh_config "$@"\n`,
    async [Symbol.asyncDispose]() {
      await service.kill();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
