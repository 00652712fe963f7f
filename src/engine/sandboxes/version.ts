import { TangleError } from "../../base/errors.ts";
import { Tail } from "../../base/tail.ts";
import type { Box } from "./box.ts";
import { Job } from "./job.ts";

const VERSION_TIMEOUT_MS = 30_000;

/** Runs a program in the sandbox to learn its version. `fix` is the command that would install it. */
export async function versionIn(box: Box, executable: string, fix: string): Promise<string> {
  const output = { stdout: new Tail(500), stderr: new Tail(500) };
  const job = new Job(box, { argv: [executable, "--version"] });
  const exitCode = await job.wait((bytes, from) => output[from].add(bytes), AbortSignal.timeout(VERSION_TIMEOUT_MS));
  const version = (output.stdout.text() || output.stderr.text()).match(/\d+\.\d+[\w.-]*/)?.[0];
  if (exitCode === 0) return version ?? "of an unknown version";
  throw new TangleError("HARNESS_UNAVAILABLE", `${executable} does not start in a sandbox`, {
    cause: output.stderr.text().trim() || `it exited with code ${exitCode}`,
    fix,
  });
}
