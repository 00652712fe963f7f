// Isolation for commands that start daemons: every process, mount, control group and temporary file ends with them.
import { chmodSync, existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { makeControlGroup, planControlGroups, removeControlGroup } from "./control-groups.mjs";
import { runIsolated } from "./isolated.mjs";
import { ROOT } from "./paths.mjs";
import { runAsScript, ScriptError } from "./programs.mjs";

/** Where the machine's own daemons keep sockets, settings and state, some of which no flag moves. */
const HIDDEN_FOLDERS = ["/run", "/dev/shm", "/etc/docker", "/etc/cni", "/var/lib"];

const quote = (word) => `'${word.replaceAll("'", "'\\''")}'`;
const enter = (group) => `echo $$ > ${quote(join(group, "cgroup.procs"))}`;
const after = (steps) => ["sh", "-ec", [...steps, 'exec "$@"'].join("\n"), "contained"];

/** Makes the group look like the whole hierarchy. Version 2 wants processes in leaves only. */
function becomeHierarchy({ path, mountPoint, isUnified }) {
  const leaf = join(mountPoint, "init");
  const replace = `mount --bind ${quote(path)} ${quote(mountPoint)}`;
  return isUnified ? [replace, `mkdir ${quote(leaf)}`, enter(leaf)] : [replace];
}

function containment(groups) {
  const hidden = HIDDEN_FOLDERS.filter((folder) => existsSync(folder) && !ROOT.startsWith(`${folder}/`));
  const hide = hidden.map((folder) => `mount -t tmpfs -o mode=755 tmpfs ${folder}`);
  return [
    ...after(groups.map(({ path }) => enter(path))),
    ...["unshare", "--mount", "--cgroup"],
    ...after([...groups.flatMap(becomeHierarchy), ...hide]),
    ...["setpriv", "--pdeathsig=KILL"],
    // When the first process of a PID namespace ends, the kernel kills the rest.
    ...["unshare", "--pid", "--mount-proc", "--kill-child", "catatonit", "--"],
  ];
}

/** Like `runIsolated`, for root only. */
export async function runContained(command, { env = {}, ...options } = {}) {
  const scratch = mkdtempSync(join(tmpdir(), "tangle-"));
  const groups = planControlGroups(basename(scratch));
  try {
    chmodSync(scratch, 0o1777);
    groups.forEach(makeControlGroup);
    return await runIsolated([...containment(groups), ...command], {
      env: { TMPDIR: scratch, TANGLE_TEST_CONTAINED: "1", ...env },
      // `unshare` ignores gentler signals while it waits.
      killSignal: "SIGKILL",
      ...options,
    });
  } finally {
    await Promise.all(groups.map(removeControlGroup));
    rmSync(scratch, { recursive: true, force: true, maxRetries: 10 });
  }
}

await runAsScript(import.meta.url, (command) => {
  if (command.length === 0) throw new ScriptError("Usage: node scripts/contained.mjs <command...>");
  return runContained(command);
});
