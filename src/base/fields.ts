// Reads parsed data whose shape nobody vouches for, so these accept any value.

export type Fields = Readonly<Record<string, unknown>>;

export const fieldsOf = (value: unknown): Fields => (typeof value === "object" && value ? (value as Fields) : {});

/** Undefined unless it is text, and not empty. */
export const textIn = (value: unknown): string | undefined => (typeof value === "string" && value ? value : undefined);

export const pick = (fields: Fields, names: readonly string[]): Fields =>
  Object.fromEntries(Object.entries(fields).filter(([name]) => names.includes(name)));

/** Leaves out the fields that are undefined, so that they replace nothing when they are spread. */
export const definedIn = <Given extends object>(fields: Given | undefined): Partial<Given> =>
  Object.fromEntries(Object.entries(fields ?? {}).filter(([, value]) => value !== undefined)) as Partial<Given>;
