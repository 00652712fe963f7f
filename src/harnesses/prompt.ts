/** Keeps a prompt that starts with `/` from being run as one of the agent's own commands. */
export const withoutSlashCommand = (prompt: string): string => (/^\s*\//.test(prompt) ? `Task:\n${prompt}` : prompt);
