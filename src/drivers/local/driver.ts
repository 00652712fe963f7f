// The local runtime: the bubblewrap command line that starts a guest, and where the engine then sees its use.
import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { type CallerEnv, isCompiled, selfCommand } from "../../base/local-engine.ts";
import { firstChildOf } from "../../base/process-tree.ts";
import { type Footprint, processesIn } from "../../limits/footprint.ts";
import { memoryGroupOf } from "../../limits/machine.ts";
import { isWithin } from "../../workspace/tree/paths.ts";
import { type Driver, LAYOUT, refuseFlags, type SandboxSpec, taskPlaceOf } from "../driver.ts";
import { spawnGuest } from "../guest-process.ts";
import { filesInCopy } from "../private-copy.ts";
import { sandboxOwner } from "../sandbox-user.ts";
import { homeFiles, toolVariables } from "../tool-variables.ts";
import { findBubblewrap, ISOLATION_FLAGS } from "./bubblewrap.ts";
import { changesFolder, fileFlags, identityFlags } from "./files.ts";
import { hideSecrets } from "./hidden-secrets.ts";
import { prepareLimits, releaseLimits } from "./limits.ts";
import { openLowPorts } from "./low-ports.ts";
import { UPPER_FOLDERS } from "./overlay.ts";
import { recordReplacedFolders } from "./replaced-folders.ts";
import { type LocalTask, prepareTask, taskFlags } from "./task.ts";
import { findVisibleTools, type VisibleTools } from "./visible-tools.ts";

const TEMP_FOLDERS = ["/dev/shm", "/tmp", "/var/tmp"];

/** The engine sees the sandbox's own `/proc` and tmpfs mounts through the root of its first process. */
function localFootprint(spec: SandboxSpec, bubblewrapPid: number, hasOwnGroup: boolean, guestPid: number): Footprint {
  const firstPid = firstChildOf(bubblewrapPid);
  const root = `/proc/${firstPid}/root`;
  const changes = changesFolder(spec);
  return {
    ...(existsSync(changes) ? { folders: [changes], filledAtMs: 0 } : filesInCopy(spec)),
    memoryFolders: ["/dev", ...TEMP_FOLDERS].map((folder) => join(root, folder)),
    processes: () => processesIn(join(root, "proc")).filter((folder) => Number(basename(folder)) > guestPid),
    memoryGroup: hasOwnGroup ? memoryGroupOf(firstPid) : undefined,
    kill() {
      try {
        // The kernel then kills all the others.
        process.kill(firstPid, "SIGKILL");
      } catch {}
    },
  };
}

const GUEST_FOLDER = "/run/tangle";
const RESERVED = ["/proc", "/dev", "/sys", GUEST_FOLDER, LAYOUT.workspace];

/** Bubblewrap makes a mount's missing parents mode 700, which the sandbox's user could not pass through. */
function parentFlags(paths: string[]): string[] {
  const parents = new Set<string>();
  for (const path of paths) for (let at = dirname(path); at !== "/"; at = dirname(at)) parents.add(at);
  return [...parents].sort().flatMap((parent) => ["--dir", parent]);
}

/** This program, and its source and packages when it is not compiled, at a path that reveals nothing. */
function guestProgram(): { flags: string[]; argv: string[] } {
  const program = join(GUEST_FOLDER, "tangle");
  const flags = ["--dir", GUEST_FOLDER, "--ro-bind", process.execPath, program];
  const args = selfCommand("guest").slice(1);
  if (isCompiled) return { flags, argv: [program, ...args] };
  const root = join(import.meta.dir, "../../..");
  const packages = Bun.resolveSync("valibot", root).replace(/(\/node_modules)\/.*$/, "$1");
  flags.push("--ro-bind", packages, join(GUEST_FOLDER, "node_modules"));
  for (const part of ["src", "package.json"]) flags.push("--ro-bind", join(root, part), join(GUEST_FOLDER, part));
  return { flags, argv: [program, ...args.map((arg) => arg.replace(root, GUEST_FOLDER))] };
}

function toolFlags({ mounts, links }: VisibleTools, spec: SandboxSpec, caller: CallerEnv): string[] {
  const { sourcePath } = spec;
  const taken = [...mounts, ...links.keys(), ...RESERVED, LAYOUT.home];
  const isFree = (path: string): boolean => !taken.some((other) => isWithin(path, other) || isWithin(other, path));
  // Python environments and build caches hold the source's absolute path.
  if (sourcePath && sourcePath !== "/tmp" && isFree(sourcePath)) links.set(sourcePath, LAYOUT.workspace);
  const secrets = [caller.HOME, spec.home, sourcePath].filter((path) => path !== undefined).filter(existsSync);
  const masks = secrets
    .map((path) => realpathSync(path))
    .filter((path) => mounts.some((mount) => path !== mount && isWithin(path, mount)));
  return [
    ...parentFlags([...mounts, ...links.keys()]),
    ...mounts.flatMap((path) => ["--ro-bind", path, path]),
    ...[...links].flatMap(([path, target]) => ["--symlink", target, path]),
    ...masks.flatMap((path) => ["--tmpfs", path]),
  ];
}

/** Bubblewrap namespaces on this machine, running its own agents and toolchains. */
export const localDriver: Driver = {
  id: "local",
  isolatesNetwork: true,
  usesHostTools: true,

  check: async (caller) => (await findBubblewrap(caller)).version,

  accept({ environment, resources }) {
    refuseFlags("local", "it has no images and passes no devices through; --runtime docker does", {
      "--environment": environment,
      "--accelerator-kind or --accelerator-count": resources.accelerator,
    });
  },

  prepareTask,

  async start(spec, caller) {
    const bubblewrap = await findBubblewrap(caller);
    const limits = await prepareLimits(spec, caller);
    const env = toolVariables(caller, spec.sourcePath, LAYOUT.workspace);
    const tools = findVisibleTools(caller, RESERVED, spec.sourcePath);
    const hidden = hideSecrets(tools.withSecrets, spec.dir);
    const program = guestProgram();
    const task = taskPlaceOf<LocalTask>(spec);
    const files = task
      ? { flags: await taskFlags(spec, task, tools), isOverlay: false, helper: [] }
      : await fileFlags(spec, bubblewrap);
    const layout = task ? { ...LAYOUT, workspace: task.workdir } : LAYOUT;
    const flags = [
      ...ISOLATION_FLAGS,
      ...["--hostname", "sandbox", "--clearenv", "--setenv", "PATH", env.PATH as string],
      // The guest mostly relays bytes, and is 1.5 MB smaller without the JIT. What it starts does not inherit this.
      ...["--setenv", "BUN_JSC_useJIT", "0"],
      ...["--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys", "--dev", "/dev"],
      ...TEMP_FOLDERS.flatMap((path) => [...parentFlags([path]), "--perms", "1777", "--tmpfs", path]),
      ...parentFlags([LAYOUT.home, UPPER_FOLDERS, "/etc/passwd"]),
      ...files.flags,
      ...identityFlags(spec),
      ...toolFlags(tools, spec, caller),
      ...hidden.flags,
      ...program.flags,
      ...["--remount-ro", "/", "--chdir", "/"],
    ];
    const user = sandboxOwner ? [`${sandboxOwner.uid}:${sandboxOwner.gid}`] : [];
    const argv = [
      ...limits.outside,
      bubblewrap.path,
      ...flags,
      "--",
      ...limits.inside,
      ...files.helper,
      ...program.argv,
      ...user,
    ];
    const guest = spawnGuest(argv, limits.env);
    await openLowPorts(guest.pid);
    return {
      ...guest,
      layout: files.isOverlay ? { ...LAYOUT, upper: join(UPPER_FOLDERS, "workspace") } : layout,
      env,
      home: { files: homeFiles(caller), links: tools.homeLinks },
      warnings: [...limits.warnings, ...hidden.warnings],
      // In the sandbox, process 1 is bubblewrap's, and the guest comes after the helper for renames.
      footprint: () => localFootprint(spec, guest.pid, limits.holdsMemory, files.helper.length > 0 ? 3 : 2),
      async stop() {
        await guest.stop();
        await releaseLimits(spec.id);
        // A full disk must not keep a sandbox from stopping.
        await recordReplacedFolders(changesFolder(spec), spec.layers).catch(() => {});
      },
    };
  },

  remove: (spec) => releaseLimits(spec.id),
  tidy: (ids) => Promise.all(ids.map(releaseLimits)),
};
