// Holds a request's body to the fields that are documented.

import { nameOfField } from "./additions.ts";
import { lacking } from "./lacking.ts";

/** Any value; an object with these fields; a list of such objects; or a check that throws. */
export type Rule = true | Shape | [Shape] | ((value: never) => void);
export interface Shape {
  [field: string]: Rule;
}

export const anyOf = (...fields: string[]): Shape => Object.fromEntries(fields.map((field) => [field, true]));

const asksNothing = (value: unknown): boolean =>
  value === undefined || value === false || (typeof value === "object" && Object.keys(value ?? {}).length === 0);

/** Leaves out the other fields where they ask for nothing, and refuses them by name where they do. */
export function keepDocumented(value: object, shape: Shape, within = ""): Record<string, unknown> {
  const kept: Record<string, unknown> = {};
  for (const [field, item] of Object.entries(value)) {
    const rule = shape[field];
    const path = within + field;
    if (!rule && !asksNothing(item)) throw lacking(nameOfField(path));
    if (!rule || item === undefined) continue;
    if (typeof rule === "function") rule(item as never);
    if (Array.isArray(rule)) kept[field] = item.map((one: object) => keepDocumented(one, rule[0], `${path}.`));
    else kept[field] = typeof rule === "object" ? keepDocumented(item, rule, `${path}.`) : item;
  }
  return kept;
}
