// One world's processes, read from /proc.
import { readdirSync, readFileSync } from "node:fs";
import type { World } from "../support/world.ts";

const AGENT = /(^|\/)(claude|pi|codex)(\.js)?( |$)/;

export function readProc(pid: number | "self", file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "latin1").replaceAll("\0", " ");
  } catch {
    return "";
  }
}

/** One that has ended has no command line, even before it is reaped. */
export const isAlive = (pid: number) => readProc(pid, "cmdline") !== "";

function listProcesses() {
  return readdirSync("/proc")
    .map(Number)
    .filter(Boolean)
    .map((pid) => ({ pid, command: readProc(pid, "cmdline") }))
    .filter(({ command }) => command);
}

const parentOf = (pid: number) => Number(/^PPid:\s+(\d+)/m.exec(readProc(pid, "status"))?.[1]);

/** Found without a command, which would start an engine. */
export function familyOf(world: World) {
  const all = listProcesses();
  const engines = all.filter(
    ({ pid, command }) =>
      command.endsWith(" internal engine ") && readProc(pid, "environ").includes(`TANGLE_HOME=${world.folder}/`),
  );
  const byParent = Map.groupBy(engines.length > 0 ? all : [], ({ pid }) => parentOf(pid));
  const childrenOf = ({ pid }: { pid: number }) => byParent.get(pid) ?? [];
  const below = (parent: { pid: number }): typeof all => childrenOf(parent).flatMap((one) => [one, ...below(one)]);
  const boxes = world.env.TANGLE_RUNTIME === "docker" ? readdirSync(`${world.tangleHome}/sandboxes`) : [];
  // The daemon mounts a volume here too, for a moment.
  const isInside = (pid: number) => /^NSpid:\s+\d+\s+\d/m.test(readProc(pid, "status"));
  const mountsOurs = (pid: number) => boxes.some((id) => readProc(pid, "mountinfo").includes(`${id}-workspace/_data `));
  const inContainers = all.filter(({ pid }) => mountsOurs(pid) && isInside(pid));
  const descendants = [...engines.flatMap(below), ...inContainers];
  const namedGuests = descendants.filter(({ command }) => /^\S+ internal guest/.test(command));
  // A guest's child has the guest's command line until it has become the agent, or git.
  const forks = new Set(namedGuests.flatMap(childrenOf));
  const guests = namedGuests.filter((one) => !forks.has(one));
  const agents = guests.flatMap(childrenOf).filter(({ command }) => AGENT.test(command));
  const ids = (processes: typeof all) => processes.map(({ pid }) => pid);
  return { engine: ids(engines), guest: ids(guests), agent: ids(agents), descendants: ids(descendants) };
}

/** Whatever its parent now is, a world's process names the world's folder, or has it mounted. */
export const processesOf = (world: World) =>
  listProcesses().filter(({ pid }) =>
    ["cmdline", "environ", "mountinfo"].some((file) => readProc(pid, file).includes(world.folder)),
  );
