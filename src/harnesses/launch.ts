// What several harnesses do when they launch their agent, headless or in its own interface.
import { npmArguments } from "../base/names.ts";
import type { Configuration, Launch, PersonalFolder, TerminalLaunch, TurnSetup } from "./harness.ts";

/** Adds the profile's arguments, variables and files. Its `settings` are for `configure` to merge. */
export function withExtras({ extras }: TurnSetup, { args, env, files, ...rest }: Configuration): Configuration {
  return {
    ...rest,
    args: [...args, ...(extras?.args ?? [])],
    env: { ...env, ...extras?.env },
    files: { ...files, ...extras?.files },
  };
}

/** The launch for one turn with no interface: `before` and `after` go around the configuration's arguments. */
export function headless(configuration: Configuration, stdin: string, before: string[], after: string[] = []): Launch {
  return { ...configuration, stdin, args: [...before, ...configuration.args, ...after] };
}

export const npmInstall = (name: string): string => `npm install -g ${npmArguments([name])}`;

export const toml = (settings: object): string => Bun.TOML.stringify(settings) ?? "";

/** Keeps a prompt that starts with `/` from being run as one of the agent's own commands. */
export const withoutSlashCommand = (prompt: string): string => (/^\s*\//.test(prompt) ? `Task:\n${prompt}` : prompt);

/** The texts as one more part of a prompt, for an agent that cannot be given them as its system prompt. */
export function systemReminder(...texts: (string | undefined)[]): string[] {
  const text = texts.filter(Boolean).join("\n\n");
  return text ? [`<system-reminder>\n${text}\n</system-reminder>`] : [];
}

/** Linux caps one argument at 128 KiB. */
const MAX_ARGUMENT_BYTES = 100_000;
export const fitsInArgument = (text: string): boolean =>
  Buffer.byteLength(text) <= MAX_ARGUMENT_BYTES && !text.includes("\0");

/** An interface takes a leading `/`, `!`, `@`, `#` or `$` for a command, a file or a mode. */
export const asPlainTask = (prompt: string): string => (/^\s*[/!@#$]/.test(prompt) ? `Task:\n${prompt}` : prompt);

/** Adds the prompt as the last arguments where it fits, and otherwise has it pasted. */
export function withPrompt(
  launch: Configuration,
  { prompt }: TurnSetup,
  spell = (text: string): string[] => ["--", text],
): TerminalLaunch {
  const task = asPlainTask(prompt);
  return fitsInArgument(task) ? { ...launch, args: [...launch.args, ...spell(task)] } : { ...launch, paste: task };
}

/** Adds keys to a JSON file that the launch may already write. */
export function withJson(launch: Configuration, path: string, values: object): Configuration {
  const content = JSON.stringify({ ...JSON.parse(launch.files[path] ?? "{}"), ...values });
  return { ...launch, files: { ...launch.files, [path]: content } };
}

/** A conversation kept in a file that ends with its id. */
export const ID_IN_FILE_NAME = /([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\.jsonl/;

/** The skills that several agents share. */
export const SHARED_SKILLS: PersonalFolder = { folder: ".agents", names: /^skills$/ };

export const imageArguments = ({ images = [] }: TurnSetup, prefix: string): string[] =>
  images.map(({ path }) => prefix + path);
