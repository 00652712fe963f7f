// What several harnesses do when they launch their agent.
import type { Configuration, TurnSetup } from "./harness.ts";

/** Adds the profile's arguments, variables and files. Its `settings` are for `configure` to merge. */
export function withExtras({ args, env, files }: Configuration, { extras }: TurnSetup): Configuration {
  return {
    args: [...args, ...(extras?.args ?? [])],
    env: { ...env, ...extras?.env },
    files: { ...files, ...extras?.files },
  };
}

/** Keeps a prompt that starts with `/` from being run as one of the agent's own commands. */
export const withoutSlashCommand = (prompt: string): string => (/^\s*\//.test(prompt) ? `Task:\n${prompt}` : prompt);
