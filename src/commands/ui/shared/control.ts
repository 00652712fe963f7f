// Starting, finding and stopping the process that serves the dashboard, through a socket that only the user can open.
import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { errorFromBody } from "../../../api/error-body.ts";
import { TangleError } from "../../../base/errors.ts";
import { buildId, engineSocket, selfCommand } from "../../../base/local-engine.ts";
import { tryRead } from "../../../base/try-read.ts";
import { isListening, isOwnFolder } from "../../../client/local-transport.ts";
import { pause } from "../../../client/request.ts";
import type { Target } from "../../../client/target.ts";

const PATIENCE_MS = 30_000;
const POLL_MS = 10;

/** The shell that the page acts as. It is held in memory only. */
export interface Shell {
  target: Target;
  folder: string;
}

export interface Serving {
  pid: number;
  port: number;
  build: string;
  url: string;
  /** Works once, and not for long. Other users can read a browser's command line, so that gets no token. */
  ticketUrl: string;
}

/** The start of a command line that runs this same program. With `envOf`, it goes to this target. */
export const selfFor = ({ kind }: Target): string[] => [
  ...selfCommand("engine").slice(0, -2),
  ...(kind === "local" ? ["--local"] : []),
];

export function controlSocket(home: string): string {
  const socket = engineSocket(home).replace(/\.sock$/, "-ui");
  mkdirSync(dirname(socket), { recursive: true, mode: 0o700 });
  if (dirname(socket) !== home) isOwnFolder(dirname(socket));
  return socket;
}

async function ask(home: string, verb: "status" | "shell" | "stop", shell?: Shell): Promise<Serving | undefined> {
  const options = { unix: controlSocket(home), proxy: false, keepalive: false } as const;
  return fetch(`http://localhost/${verb}`, { ...options, method: "POST", body: JSON.stringify(shell) }).then(
    (response) => response.json() as Promise<Serving>,
    () => undefined,
  );
}

/** Has the page act as this shell from now on. */
export async function handOver(target: Target): Promise<Serving> {
  const serving = await ask(target.home, "shell", { target, folder: process.cwd() });
  if (serving) return serving;
  throw new TangleError("UNAVAILABLE", "The dashboard stopped as it started", { fix: "tangle ui --foreground" });
}

/** Resolves to whether there was one, once it has stopped listening. */
export async function stopDashboard(home: string, signal: AbortSignal): Promise<boolean> {
  const serving = await ask(home, "stop");
  while (serving && (await ask(home, "status"))?.pid === serving.pid) await pause(POLL_MS, signal);
  return serving !== undefined;
}

/** Leaves one that is running as it is, unless it is of another build or on another port. */
export async function startInBackground(target: Target, port: number | undefined, signal: AbortSignal): Promise<void> {
  const { home } = target;
  const running = await ask(home, "status");
  if (running?.build === buildId() && (port ?? running.port) === running.port) return;
  await stopDashboard(home, signal);
  const flags = ["--foreground", "--no-open", "--json", ...(port ? [`--port=${port}`] : [])];
  const child = Bun.spawn([...selfFor(target), "ui", ...flags], {
    env: envOf(target),
    stdio: ["ignore", "pipe", "ignore"],
    detached: true,
  });
  child.unref();
  // It prints once it is ready or has failed. If we left before that, it would die of the closed pipe.
  const printed = await Promise.race([child.stdout.getReader().read(), pause(PATIENCE_MS, signal)]);
  // Another command may have started one meanwhile.
  if (await isListening(controlSocket(home))) return;
  const document = tryRead(() => JSON.parse(new TextDecoder().decode(printed?.value)));
  throw (
    errorIn(document) ??
    new TangleError("UNAVAILABLE", "The dashboard did not start", { fix: "tangle ui --foreground" })
  );
}

/** A key stays off the command line, where other users could read it. */
export function envOf(target: Target): Record<string, string | undefined> {
  const env = { ...target.env, TANGLE_HOME: target.home };
  if (target.kind === "local") return env;
  return { ...env, TANGLE_BASE_URL: target.baseUrl, ...(target.apiKey && { TANGLE_API_KEY: target.apiKey }) };
}

/** The error in what a command printed with `--json`. */
export function errorIn(document: { error?: { what?: string } } | undefined): TangleError | undefined {
  const error = document?.error && { ...document.error, message: document.error.what };
  return error && errorFromBody({ error }, { code: "INTERNAL", message: "The command failed" });
}
