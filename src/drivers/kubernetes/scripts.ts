// The shell scripts that run in a pod. They keep to what dash, bash and BusyBox share.
import { shellQuote } from "../../base/shell.ts";
import type { Owner } from "../../workspace/tree/copy.ts";
import { ALPINE_MARK, LOADERS } from "../linux-guest/platform.ts";
import { accountLines } from "../sandbox-user.ts";

/** The pod's own volume. */
export const POD_FOLDER = "/.tangle";
/** The guest's script exits with this when it has outlived the guest, so the container is still there. */
export const GUEST_ENDED = 75;
export const OUT_OF_MEMORY = "tangle: out of memory";

/** Git refuses a folder that root owns, as a volume's top is. So the user makes subfolders, and those are mounted. */
export function initScript(user: Owner): string {
  const accounts = Object.entries(accountLines(user)).map(
    ([file, line]) => `{ grep -v ^agent: /etc/${file}; echo ${shellQuote(line)}; } > ${file}`,
  );
  return [`cd ${POD_FOLDER}`, "mkdir -p workspace home", ...accounts].join(" && ");
}

/** The first process, which keeps the files while guests come and go, and reaps orphans. */
export const KEEPER_SCRIPT = "trap 'exit 1' TERM; while :; do sleep 3600 & wait $!; done 2> /dev/null";

/** Ends every process but the keeper, and removes any login file. */
const CLEAR = "kill -9 -1 2> /dev/null; rm -rf /dev/shm/* 2> /dev/null";

const guestPath = (version: string): string => `${POD_FOLDER}/guest-${version}`;

/** Prints the paths that tell the platform and whether the guest is there, a NUL, then the image's environment. */
export function inspectScript(version: string): string {
  const paths = [ALPINE_MARK, ...Object.values(LOADERS)].join(" ");
  return `uname -m; ls -d ${paths} 2> /dev/null; test -x ${guestPath(version)} && echo guest
    command -v gzip > /dev/null && echo gzip; printf '\\0'; cat /proc/self/environ`;
}

/** Prints "open" if the pod can connect to the cluster's own API, which its NetworkPolicy forbids. */
export const NETWORK_SCRIPT = `h=$KUBERNETES_SERVICE_HOST p=$KUBERNETES_SERVICE_PORT
  for try in 1 2 3; do
    timeout 2 bash -c ": <> /dev/tcp/$h/$p" || nc -z -w 2 "$h" "$p" || exit 0
    sleep 1
  done 2> /dev/null; echo open`;

export function installScript(version: string): string {
  const path = guestPath(version);
  return `gzip -d > ${path}.part && chmod 555 ${path}.part && mv -f ${path}.part ${path}`;
}

/** Each sandbox is a user of its own, so the limit on a user's processes is the sandbox's alone. */
export function guestScript(version: string, maxProcesses: number): string {
  const kills =
    "cat /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control 2> /dev/null | grep '^oom_kill '";
  return `${CLEAR}; before=$(${kills})
    ({ ulimit -u ${maxProcesses} || ulimit -p ${maxProcesses}; } 2> /dev/null; exec ${guestPath(version)} internal guest)
    ${CLEAR}; [ "$before" = "$(${kills})" ] || echo '${OUT_OF_MEMORY}' >&2; exit ${GUEST_ENDED}`;
}
