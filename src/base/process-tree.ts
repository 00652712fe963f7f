import { readdirSync, readFileSync } from "node:fs";
import { tryRead } from "./try-read.ts";

/** Every command gets this variable, so that descendants are found even after they leave its session. */
export const JOB_VARIABLE = "TANGLE_JOB";

const POLL_MS = 10;
const KILL_WAIT_MS = 2000;

interface Process {
  pid: number;
  parent: number;
  /** The leader of its session or, where that is not to be had, of its group. */
  leader: number;
  /** Its environment as one string, where it can be read. */
  environment(): string;
}

const readProc = (pid: string, file: string): string =>
  tryRead(() => readFileSync(`/proc/${pid}/${file}`, "latin1")) ?? "";

function listFromProc(): Process[] {
  return readdirSync("/proc").flatMap((name) => {
    const stat = /^\d+$/.test(name) ? readProc(name, "stat") : "";
    const [state, parent, , session] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    if (!stat || state === "Z") return [];
    const environment = (): string => readProc(name, "environ");
    return [{ pid: Number(name), parent: Number(parent), leader: Number(session), environment }];
  });
}

function listFromPs(): Process[] {
  const table = Bun.spawnSync(["/bin/ps", "-AwwE", "-o", "pid=,ppid=,pgid=,stat=,command="]).stdout.toString();
  return table.split("\n").flatMap((line) => {
    const [pid, parent, group, state] = line.trim().split(/\s+/, 4);
    if (!state || state.startsWith("Z")) return [];
    return [{ pid: Number(pid), parent: Number(parent), leader: Number(group), environment: () => line }];
  });
}

/** Linux only. Throws if the process has none. */
export function firstChildOf(pid: number): number {
  const listed = Number.parseInt(readProc(`${pid}/task/${pid}`, "children"), 10);
  const child = listed || listFromProc().find(({ parent }) => parent === pid)?.pid;
  if (!child) throw new Error(`process ${pid} has no child`);
  return child;
}

export const sessionMembers = (leader: number): number[] =>
  process.platform === "linux" ? listFromProc().flatMap((one) => (one.leader === leader ? one.pid : [])) : [];

/** Which processes to end: those whose job id starts with `job`, those in `leader`'s session, and all their children. */
export interface Tree {
  job: string;
  leader?: number;
}

export function members({ job, leader }: Tree, known: ReadonlySet<number> = new Set()): Set<number> {
  const all = (process.platform === "linux" ? listFromProc() : listFromPs()).filter(({ pid }) => pid !== process.pid);
  const marker = `${JOB_VARIABLE}=${job}`;
  const belongs = (one: Process): boolean =>
    known.has(one.pid) || one.leader === leader || one.environment().includes(marker);
  const found = new Set(all.filter(belongs).map(({ pid }) => pid));
  for (const pid of found) for (const child of all) if (child.parent === pid) found.add(child.pid);
  return found;
}

function signalAll(pids: Iterable<number>, signal: NodeJS.Signals): void {
  for (const pid of pids) {
    try {
      process.kill(pid, signal);
    } catch {}
  }
}

/** Asks the tree to end, then after `graceMs` kills what is left. Resolves when it is gone. */
export async function endTree(tree: Tree, graceMs: number): Promise<void> {
  let alive = members(tree);
  // Frozen first, or a shell would run its next command on seeing its child die.
  signalAll(alive, "SIGSTOP");
  signalAll(alive, graceMs > 0 ? "SIGTERM" : "SIGKILL");
  signalAll(alive, "SIGCONT");
  const killAt = performance.now() + graceMs;
  while (alive.size > 0 && performance.now() < killAt + KILL_WAIT_MS) {
    await Bun.sleep(POLL_MS);
    alive = members(tree, alive);
    if (performance.now() < killAt) continue;
    signalAll(alive, "SIGSTOP");
    signalAll(alive, "SIGKILL");
  }
}
