/** A JSON scalar is valid TOML, but for a raw DEL. */
function tomlValue(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(tomlValue).join(", ")}]`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value).replaceAll("\x7f", "\\u007f");
  return `{ ${assignments(value, tomlValue).join(", ")} }`;
}

const assignments = (table: object, spell: (key: string) => string): string[] =>
  Object.entries(table).flatMap(([key, value]) => (value === undefined ? [] : `${spell(key)} = ${tomlValue(value)}`));

/** Top-level keys may be dotted. */
export const toml = (settings: object): string => `${assignments(settings, String).join("\n")}\n`;
