import { TangleError } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import type { Driver } from "../../drivers/driver.ts";
import { searchPath } from "../../drivers/tool-variables.ts";
import type { Config } from "../../formats/config.ts";
import type { Harness } from "../../harnesses/harness.ts";
import { allHarnesses } from "../../harnesses/registry.ts";
import type { Guest } from "../sandboxes/guest.ts";
import { Job } from "../sandboxes/job.ts";
import { outputOf } from "../sandboxes/output.ts";

/** Which agents a sandbox has, and where they were looked for. */
export interface Agents {
  has(harness: Harness): boolean;
  where: "on your PATH" | "in the sandbox";
}

/** What can be known with no sandbox running. An image is taken to have them all. */
export function expectedAgents({ usesHostTools }: Driver, caller: CallerEnv): Agents {
  const PATH = searchPath(caller).join(":");
  return { has: ({ executable }) => !usesHostTools || Bun.which(executable, { PATH }) !== null, where: "on your PATH" };
}

export async function agentsIn(guest: Guest, config: Config, signal: AbortSignal): Promise<Agents> {
  const executables = allHarnesses(config).map(({ executable }) => executable);
  const found = await guest.findPrograms(executables, signal);
  return { has: ({ executable }) => found.includes(executable), where: "in the sandbox" };
}

export function notInstalled(wanted: Harness[], { where }: Pick<Agents, "where">): TangleError {
  const isOne = wanted.length === 1;
  const what = isOne ? `${wanted[0]?.id} is not installed` : "No coding agent is installed";
  const programs = wanted.map(({ executable }) => executable).join(", ");
  const place = where === "on your PATH" ? "" : " in the image that --environment names";
  return new TangleError("HARNESS_UNAVAILABLE", what, {
    cause: isOne ? `there is no ${programs} ${where}` : `none of ${programs} is ${where}`,
    nextStep: isOne ? `Install it${place}, or use another agent.` : `Install one${place}.`,
    fix: wanted[0]?.install,
  });
}

const VERSION_TIMEOUT_MS = 30_000;

/** Runs a program in the sandbox to learn its version. `fix` is the command that would install it. */
export async function versionIn(guest: Guest, executable: string, fix: string): Promise<string> {
  const job = new Job(guest, { argv: [executable, "--version"] });
  const { exitCode, stdout, stderr } = await outputOf(job, 500, VERSION_TIMEOUT_MS);
  const version = (stdout || stderr).match(/\d+\.\d+[\w.-]*/)?.[0];
  if (exitCode === 0) return version ?? "of an unknown version";
  throw new TangleError("HARNESS_UNAVAILABLE", `${executable} does not start in a sandbox`, {
    cause: stderr.trim() || `it exited with code ${exitCode}`,
    fix,
  });
}
