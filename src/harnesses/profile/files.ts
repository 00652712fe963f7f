import type { TurnSetup } from "../harness.ts";
import type { Files } from "./resolved.ts";

export const profileDir = ({ sessionDir }: Pick<TurnSetup, "sessionDir">): string => `${sessionDir}/profile`;

export const under = (folder: string, files: Files): Files =>
  Object.fromEntries(Object.entries(files).map(([path, content]) => [`${folder}/${path}`, content]));

/** JSON is YAML, so no value can break out of its field. */
const yamlLines = (fields: object): string =>
  Object.entries(fields)
    .map(([key, value]) => (value === undefined ? "" : `${key}: ${JSON.stringify(value)}\n`))
    .join("");

export const markdownWith = (fields: object, body: string): string => `---\n${yamlLines(fields)}---\n${body}`;

const FRONT_MATTER = /^---[ \t]*\r?\n((?:.*\r?\n)*?)---[ \t]*(?:\r?\n|$)/;

/** Agents skip a skill or an agent file that has no name or no description. */
export function withNameAndDescription(name: string, content: string): string {
  const [head = "", fields = ""] = FRONT_MATTER.exec(content) ?? [];
  const body = content.slice(head.length);
  const description = /[^\s#].{0,199}/.exec(body)?.[0].toWellFormed() ?? name;
  const missing = Object.entries({ name, description }).filter(
    ([key]) => !new RegExp(`^["']?${key}["']?\\s*:`, "m").test(fields),
  );
  return `---\n${yamlLines(Object.fromEntries(missing))}${fields}---\n${body}`;
}
