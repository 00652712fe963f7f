import { posix } from "node:path";
import * as v from "valibot";
import type { DevServerRequest } from "../../api/network.ts";
import { TangleError } from "../../base/errors.ts";
import { clip } from "../../base/format.ts";
import { oneAtATime } from "../../base/one-at-a-time.ts";
import { Tail } from "../../base/tail.ts";
import { DEV_SERVER_VARIABLE, type DevServer } from "../../channel/network.ts";
import { withDeadline } from "../deadline.ts";
import type { Context } from "../engine.ts";
import type { Guest } from "../sandboxes/guest.ts";
import { Job } from "../sandboxes/job.ts";
import { withoutSecrets } from "../sandboxes/output.ts";
import { startServices } from "../sandboxes/services.ts";
import type { SandboxRecord } from "../store/store.ts";

const READY_TIMEOUT_MINUTES = 2;
const POLL_MS = 150;
const OUTPUT_BYTES = 2048;

const Found: v.GenericSchema<DevServer> = v.object({ command: v.optional(v.string()), port: v.optional(v.number()) });

const look = async (guest: Guest, cwd: string, signal: AbortSignal): Promise<DevServer> =>
  v.parse(Found, await guest.ask({ op: "connect", to: "dev-server", cwd }, signal, (stream) => stream.message()));

/** Resolves to its port. It then runs until the sandbox stops, which it does not put off. */
async function start(guest: Guest, cwd: string, command: string, signal: AbortSignal): Promise<number> {
  const output = new Tail(OUTPUT_BYTES);
  const failure = (what: string): TangleError =>
    new TangleError("COMMAND_FAILED", `The dev server (${clip(command, 200)}) ${what}`, {
      cause: output.text().trim() || undefined,
      nextStep: "Name another with --command, or start it yourself and use `tangle preview publish`.",
    });
  const ended = new AbortController();
  const job = Job.shell(guest, command, { cwd, env: { [DEV_SERVER_VARIABLE]: cwd, BROWSER: "none" }, stdin: true });
  // Its stdin stays open, since some servers take the end of it as their own. One that exits with 0 may have left a daemon.
  job
    .wait(
      withoutSecrets(guest, (bytes) => output.add(bytes)),
      new AbortController().signal,
    )
    .then(
      (exitCode) => exitCode !== 0 && ended.abort(failure(`failed with exit code ${exitCode}`)),
      (thrown) => ended.abort(thrown),
    );
  const late = (): TangleError => failure(`opened no port in ${READY_TIMEOUT_MINUTES} minutes`);
  try {
    return await withDeadline(
      AbortSignal.any([signal, ended.signal]),
      READY_TIMEOUT_MINUTES * 60_000,
      late,
      async (cut) => {
        for (; ; await Bun.sleep(POLL_MS)) {
          const { port } = await look(guest, cwd, cut);
          if (port) return port;
        }
      },
    );
  } catch (thrown) {
    await job.kill();
    throw thrown;
  }
}

export function ensureDevServer(
  { pool, caller, signal }: Context,
  sandbox: SandboxRecord,
  request: DevServerRequest,
): Promise<{ port: number; reused: boolean }> {
  if (sandbox.template.runtime === "host" && process.platform !== "linux") {
    throw new TangleError("UNSUPPORTED", "The host runtime can find a dev server's port only on Linux", {
      nextStep: "Start it yourself, and use `tangle preview publish`.",
    });
  }
  async function ensure(guest: Guest): Promise<{ port: number; reused: boolean }> {
    const cwd = posix.resolve(guest.layout.cwd, request.cwd ?? ".");
    const found = await look(guest, cwd, signal);
    if (found.port) return { port: found.port, reused: true };
    const command = request.command ?? found.command;
    if (!command) {
      throw new TangleError("NOT_FOUND", `${cwd} has no dev server that tangle knows`, {
        cause: "there is no package.json with a dev, start or serve script",
        nextStep: "Name its folder with --cwd, or its command with --command.",
      });
    }
    const failure = await startServices(guest, sandbox.template, signal);
    if (failure) throw failure;
    return { port: await start(guest, cwd, command, signal), reused: false };
  }
  return oneAtATime(`dev server ${sandbox.id}`, () => pool.use(sandbox, caller, ensure));
}
