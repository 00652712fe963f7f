// A folder's dev server: the command that starts it, and the port that it answers on.
import { existsSync, readdirSync, readFileSync, readlinkSync, realpathSync } from "node:fs";
import { get } from "node:http";
import { dirname, join } from "node:path";
import { tryRead } from "../base/try-read.ts";
import { DEV_SERVER_VARIABLE, type DevServer } from "../channel/network.ts";
import type { Layout } from "../channel/protocol.ts";
import { openIn, tcpListeners } from "./sockets.ts";

const SCRIPTS = ["dev", "start", "serve"];
const MANAGERS = { "pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun" };
const ANSWER_TIMEOUT_MS = 2000;

const read = (path: string): string => tryRead(() => readFileSync(path, "utf8")) ?? "";

function managerOf(folder: string, top: string): string {
  const found = Object.entries(MANAGERS).find(([lockfile]) => existsSync(join(folder, lockfile)))?.[1];
  return found ?? (folder.startsWith(`${top}/`) ? managerOf(dirname(folder), top) : "npm");
}

/** Whether we started it or an ancestor for this folder, or somebody else ran the same script there. */
function belongs(pid: string, cwd: string, script: string | undefined): boolean {
  const env = read(`/proc/${pid}/environ`).split("\0");
  if (env.includes(`${DEV_SERVER_VARIABLE}=${cwd}`)) return true;
  const isInFolder = (): boolean => tryRead(() => readlinkSync(`/proc/${pid}/cwd`) === realpathSync(cwd)) ?? false;
  if (script && env.includes(`npm_lifecycle_event=${script}`) && isInFolder()) return true;
  const parent = read(`/proc/${pid}/status`).match(/^PPid:\s+([1-9]\d*)/m)?.[1];
  return parent !== undefined && belongs(parent, cwd, script);
}

function portsOf(cwd: string, script: string | undefined): number[] {
  const listeners = tcpListeners();
  const pids = (tryRead(() => readdirSync("/proc")) ?? []).filter((pid) => /^\d+$/.test(pid));
  const open = openIn(pids.filter((pid) => belongs(pid, cwd, script)));
  const ports = listeners.filter(({ socket }) => open.has(socket)).map(({ port }) => port);
  return [...new Set(ports)].sort((a, b) => a - b);
}

function servesPages(port: number): Promise<boolean> {
  const options = { host: "localhost", port, headers: { accept: "text/html" }, agent: false };
  return new Promise((resolve) => {
    get({ ...options, signal: AbortSignal.timeout(ANSWER_TIMEOUT_MS) }, (answer) => {
      resolve(answer.headers["content-type"]?.startsWith("text/html") ?? false);
      answer.destroy();
    }).on("error", () => resolve(false));
  });
}

export async function findDevServer(cwd: string, { workspace }: Layout): Promise<DevServer> {
  const scripts = tryRead(() => JSON.parse(read(join(cwd, "package.json"))).scripts);
  const script = SCRIPTS.find((name) => scripts?.[name]);
  const ports = portsOf(cwd, script);
  // The others are for a debugger, an API or hot reload.
  const pages = ports.length > 1 ? await Promise.all(ports.map(servesPages)) : [];
  const port = ports.find((_, at) => pages[at]) ?? ports[0];
  return { command: script && `${managerOf(cwd, workspace)} run ${script}`, port };
}
