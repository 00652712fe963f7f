import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";

/** A home folder that is a repository of dotfiles is no project. */
export function repositoryTop(folder = process.cwd()): string | undefined {
  if (folder === homedir() || folder === dirname(folder)) return undefined;
  return existsSync(join(folder, ".git")) ? folder : repositoryTop(dirname(folder));
}
