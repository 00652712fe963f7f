import { existsSync, mkdirSync, readFileSync, rmdirSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import type { Resources } from "../../api/sandbox.ts";
import { errnoOf } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import { DEFAULTS } from "../../base/names.ts";
import { CGROUPS, defaultMemoryMB, MIB, memoryCap } from "../../limits/machine.ts";
import type { SandboxSpec } from "../driver.ts";
import { sandboxOwner } from "../sandbox-user.ts";

const CPU_PERIOD_US = 100_000;
/** In this group all of a server's sandboxes together weigh as one process, so they cannot starve it. */
const SERVER_GROUP = "tangle-sandboxes";

export interface Limits {
  /** Commands that wrap bubblewrap, and the guest inside it. */
  outside: string[];
  inside: string[];
  env: Record<string, string>;
  warnings: string[];
  /** The sandbox gets a control group for its memory. Otherwise only the engine's watch holds that limit. */
  holdsMemory: boolean;
}

const NONE: Limits = { outside: [], inside: [], env: {}, warnings: [], holdsMemory: false };

/** This sandbox's group in each cgroup v1 hierarchy, under the engine's own so that its limits still hold. */
function groupsOf(id: string, isOnServer: boolean): Map<string, string> {
  const groups = new Map<string, string>();
  for (const line of readFileSync("/proc/self/cgroup", "utf8").split("\n")) {
    const [, controllers = "", own = ""] = line.split(":");
    for (const controller of controllers.split(",")) {
      const parent = isOnServer && controller === "cpu" ? SERVER_GROUP : "";
      if (["cpu", "memory", "pids"].includes(controller))
        groups.set(controller, join(CGROUPS, controller, own, parent, `tangle-${id}`));
    }
  }
  return groups;
}

function withCgroupV1(
  id: string,
  { cpuCores, memoryMB, maxProcesses }: Resources,
  isOnServer: boolean,
): Limits | undefined {
  const groups = groupsOf(id, isOnServer);
  const holdsMemory = groups.has("memory");
  const memoryBytes = (memoryMB ?? defaultMemoryMB(memoryCap().bytes)) * MIB;
  const sharesCpu = isOnServer && groups.has("cpu");
  const cpu = cpuCores ? { "cpu.cfs_quota_us": Math.round(cpuCores * CPU_PERIOD_US) } : undefined;
  const settings: Record<string, Record<string, number> | undefined> = {
    pids: { "pids.max": maxProcesses ?? DEFAULTS.maxProcesses },
    memory: holdsMemory ? { "memory.limit_in_bytes": memoryBytes, "memory.swappiness": 0 } : undefined,
    cpu: cpu ?? (sharesCpu ? {} : undefined),
  };
  const joins: string[] = [];
  try {
    for (const [controller, values] of Object.entries(settings)) {
      if (!values) continue;
      const group = groups.get(controller);
      if (!group) return undefined;
      if (!existsSync(group)) mkdirSync(group, { recursive: isOnServer && existsSync(join(group, "../../tasks")) });
      for (const [file, value] of Object.entries(values)) writeFileSync(join(group, file), String(value));
      joins.push(join(group, "tasks"));
    }
  } catch {
    return undefined;
  }
  // A thread that moves itself (0 into `tasks`) skips a kernel-wide lock that costs tens of milliseconds.
  const script = 'while [ "$1" != -- ]; do echo 0 > "$1" || exit; shift; done; shift; exec "$@"';
  return { ...NONE, holdsMemory, outside: ["/bin/sh", "-c", script, "sh", ...joins, "--"] };
}

/** Under cgroup v2 the tree belongs to systemd. A trial scope shows which limits it really applies. */
async function withSystemd(resources: Resources, caller: CallerEnv, ...extra: string[]): Promise<Limits | undefined> {
  const { cpuCores, memoryMB, maxProcesses } = resources;
  const systemdRun = Bun.which("systemd-run", { PATH: "/usr/bin:/bin" });
  if (!systemdRun || !(cpuCores || memoryMB) || !existsSync(join(CGROUPS, "cgroup.controllers"))) return undefined;
  const properties = [`TasksMax=${maxProcesses ?? DEFAULTS.maxProcesses}`, ...extra];
  if (memoryMB) properties.push(`MemoryMax=${memoryMB}M`, "MemorySwapMax=0");
  if (cpuCores) properties.push(`CPUQuota=${Math.round(cpuCores * 100)}%`);
  const manager = sandboxOwner ? "--system" : "--user";
  const propertyFlags = properties.map((one) => `--property=${one}`);
  const outside = [systemdRun, manager, "--scope", "--quiet", "--collect", ...propertyFlags];
  const { XDG_RUNTIME_DIR = "", DBUS_SESSION_BUS_ADDRESS } = caller;
  const env = { XDG_RUNTIME_DIR, ...(DBUS_SESSION_BUS_ADDRESS && { DBUS_SESSION_BUS_ADDRESS }) };
  const trial = Bun.spawn([...outside, "/bin/sh"], {
    env,
    stdin: Buffer.from(`/bin/cat "${CGROUPS}$(/bin/sed -n 's/^0:://p' /proc/self/cgroup)/cgroup.controllers"`),
    stderr: "ignore",
  });
  const controllers = (await trial.stdout.text()).split(/\s+/);
  // An older systemd delegates only pids and memory to a user.
  if (!controllers.includes("pids") || !controllers.includes(memoryMB ? "memory" : "cpu")) return undefined;
  const warnings =
    cpuCores && !controllers.includes("cpu") ? ["--cpu is not enforced: systemd gives you no control of it."] : [];
  return { ...NONE, outside, env, warnings, holdsMemory: Boolean(memoryMB) };
}

function withoutCgroups({ cpuCores, maxProcesses }: Resources): Limits {
  const prlimit = Bun.which("prlimit", { PATH: "/usr/bin:/bin" });
  const why = "this machine gives you no control groups";
  const warnings: string[] = [];
  // Root's sandboxes share one user, and so would share one count.
  const inside = prlimit && !sandboxOwner ? [prlimit, `--nproc=${maxProcesses ?? DEFAULTS.maxProcesses}`] : [];
  if (maxProcesses && inside.length === 0) warnings.push(`--max-processes is not enforced: ${why}.`);
  if (cpuCores && cpuCores < availableParallelism()) warnings.push(`--cpu is not enforced: ${why}.`);
  return { ...NONE, inside, warnings };
}

/** The strongest way this machine has to hold the limits, and a warning for each that does not fully hold. */
export async function prepareLimits({ id, resources, network }: SandboxSpec, caller: CallerEnv): Promise<Limits> {
  // Only a server's sandboxes have a list of private hosts.
  const isOnServer = Boolean(network.privateHosts);
  const inGroups = withCgroupV1(id, resources, isOnServer);
  if (inGroups) return inGroups;
  const limits =
    // By default systemd removes a scope after a kill for memory, and its count of kills with it. Before 253 it did not.
    (await withSystemd(resources, caller, "OOMPolicy=continue")) ??
    (await withSystemd(resources, caller)) ??
    withoutCgroups(resources);
  const nice = isOnServer && Bun.which("nice", { PATH: "/usr/bin:/bin" });
  return nice ? { ...limits, outside: [...limits.outside, nice] } : limits;
}

/** Removes the sandbox's control groups, waiting a little for its last processes to leave them. */
export async function releaseLimits(id: string): Promise<void> {
  for (const group of new Set([false, true].flatMap((isOnServer) => [...groupsOf(id, isOnServer).values()]))) {
    for (let attempt = 0; attempt < 100; attempt++) {
      try {
        rmdirSync(group);
        break;
      } catch (error) {
        if (errnoOf(error) !== "EBUSY") break;
        await Bun.sleep(5);
      }
    }
  }
}
