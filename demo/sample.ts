import { cpSync } from "node:fs";
import { SAMPLE } from "../scripts/paths.mjs";
import { run } from "../scripts/programs.mjs";

/** Copies the sample, with its installed dependency, and makes it a repository of one commit. */
export function copySample(folder: string): string {
  cpSync(SAMPLE, folder, { recursive: true, verbatimSymlinks: true });
  // None of the user's git settings, which could sign the commit or run hooks.
  const options = { cwd: folder, env: { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1" } };
  const author = ["-c", "user.name=Demo", "-c", "user.email=demo@example.com"];
  run(["git", "init", "--quiet", "--initial-branch=main"], options);
  run(["git", "add", "--all"], options);
  run(["git", ...author, "commit", "--quiet", "--message=Add medianDuration"], options);
  return folder;
}
