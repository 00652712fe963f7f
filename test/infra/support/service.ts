// A server process with a folder of its own.
import { closeSync, mkdtempSync, openSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { until } from "../../support/world.ts";
import { DEBIAN_PATH } from "./paths.ts";

export function makeServiceFolder(name: string) {
  if (process.env.TANGLE_TEST_CONTAINED !== "1") {
    throw new Error(`${name} starts only where it cannot touch this machine's own. Run \`npm run test:infra\`.`);
  }
  return mkdtempSync(join(tmpdir(), `${name}-`));
}

interface ServiceOptions {
  folder: string;
  command: [string, ...string[]];
  env?: Record<string, string>;
  isReady(): boolean | Promise<boolean>;
}

export async function startService({ folder, command, env, isReady }: ServiceOptions) {
  const name = basename(command[0]);
  const logPath = join(folder, `${name}.log`);
  const log = openSync(logPath, "a");
  const child = Bun.spawn(command, {
    cwd: folder,
    env: { PATH: DEBIAN_PATH, HOME: folder, TMPDIR: folder, ...env },
    stdio: ["ignore", log, log],
  });
  closeSync(log);
  const hasEnded = () => child.exitCode !== null || child.signalCode !== null;
  await until(() => hasEnded() || isReady(), `${name} to start`);
  if (hasEnded()) throw new Error(`${name} did not start:\n${readFileSync(logPath, "utf8")}`);
  return {
    hasEnded,
    async kill(signal: NodeJS.Signals = "SIGKILL") {
      child.kill(signal);
      await child.exited;
    },
  };
}

export type Service = Awaited<ReturnType<typeof startService>>;
