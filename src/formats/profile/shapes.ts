// The parts of the schemas of profiles and graphs. valibot's own objects accept arrays, stop at the first unknown key
// and drop keys such as `__proto__`. These do not.
import * as v from "valibot";
import { closest, didYouMean } from "../../base/suggest.ts";

const MAX_ITEMS = 1024;

/** Separates what is wrong from what to do about it, within one message. */
export const ADVICE_MARK = " — ";
export const advise = (problem: string, suggestion: string | undefined): string =>
  suggestion ? `${problem}${ADVICE_MARK}${suggestion}` : problem;

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** `shape` gives the type and the JSON Schema; `choose` picks what checks a given input. */
export function checkedBy<Shape extends v.GenericSchema>(
  shape: Shape,
  choose: (input: unknown) => v.GenericSchema,
): Shape {
  const chosen = v.lazy(choose);
  return { ...shape, "~run": chosen["~run"].bind(chosen) };
}

interface FieldAdvice {
  /** For a value that is not an object at all. */
  instead?: (input: unknown) => string;
  /** For keys that belong elsewhere or go by another name. */
  misplaced?: Record<string, string>;
}

export function fields<const Entries extends v.ObjectEntries>(
  entries: Entries,
  { instead, misplaced = {} }: FieldAdvice = {},
): v.StrictObjectSchema<Entries, undefined> {
  const known = Object.keys(entries);
  const listed = known.join(", ");
  const refuse = (key: string): v.GenericSchema => {
    const hint = Object.hasOwn(misplaced, key) ? misplaced[key] : didYouMean(closest(key, known));
    return v.never(advise("is not a known field", hint ?? `Remove it. The fields here are ${listed}.`));
  };
  return checkedBy(v.strictObject(entries), (input) => {
    if (!isObject(input)) return v.never(advise("must be an object", instead?.(input) ?? `Its fields are ${listed}.`));
    const unknown = Object.keys(input).filter((key) => !known.includes(key) && input[key] !== undefined);
    const refused = Object.fromEntries(unknown.map((key) => [key, refuse(key)]));
    return v.object({ ...entries, ...refused }, advise("is missing", "Add it."));
  });
}

export const Words = v.string(advise("must be a string", "Write it in double quotes."));
export const Filled = v.pipe(Words, v.nonEmpty(advise("must not be empty", "Give it a value.")));

const mustBe =
  (kind: string, inQuotes: RegExp, otherwise: string) =>
  ({ input }: v.BaseIssue<unknown>): string =>
    advise(
      `must be ${kind}`,
      typeof input === "string" && inQuotes.test(input) ? "Write it without quotes." : otherwise,
    );
export const Switch = v.boolean(mustBe("true or false", /^(true|false)$/i, "Write one of those words."));
export const Quantity = v.number(mustBe("a number", /^-?[\d.]+$/, "Write it in digits, with no unit."));

const AnyKey = v.pipe(
  v.string(),
  v.check((key) => key.isWellFormed(), advise("is not well-formed Unicode", "Rename the key.")),
);

export function mapOf<Item extends v.GenericSchema>(
  item: Item,
  key: v.GenericSchema<string> = AnyKey,
): v.RecordSchema<v.GenericSchema<string>, Item, undefined> {
  const entries = v.pipe(
    v.custom<Record<string, unknown>>(
      isObject,
      advise("must be an object", 'Write {"name": …}, a key for each entry.'),
    ),
    v.transform((input) => new Map(Object.entries(input))),
    v.map(key, item),
    v.transform((map) => Object.fromEntries(map)),
  );
  return checkedBy(v.record(v.string() as v.GenericSchema<string>, item), () => entries);
}

export function listOf<Item extends v.GenericSchema>(
  item: Item,
  { min = 0, max = MAX_ITEMS }: { min?: number; max?: number } = {},
): v.GenericSchema<v.InferInput<Item>[], v.InferOutput<Item>[]> {
  return v.pipe(
    v.array(item, advise("must be a list", "Put it in square brackets.")),
    v.minLength(min, advise("must not be empty", "Add an item.")),
    v.maxLength(max, advise(`has more than ${max} items`, "Remove some.")),
  );
}

export function oneOf<const Options extends readonly string[]>(
  options: Options,
  aliases: Record<string, Options[number]> = {},
): v.PicklistSchema<Options, v.ErrorMessage<v.PicklistIssue>> {
  return v.picklist(options, ({ input }) => {
    const typed = typeof input === "string" ? input.toLowerCase() : "";
    const meant = Object.hasOwn(aliases, typed) ? aliases[typed] : closest(typed, options);
    return advise(`must be one of ${options.join(", ")}`, didYouMean(meant) ?? "Choose one of those.");
  });
}

/** Objects told apart by one field, so that only the problems of the intended one are reported. */
export function taggedBy<const Variants extends Record<string, v.GenericSchema>>(
  tag: string,
  variants: Variants,
  instead: (input: unknown) => string,
): v.UnionSchema<Variants[keyof Variants][], undefined> {
  const Tag = v.looseObject({ [tag]: oneOf(Object.keys(variants)) }, advise("is missing", instead(undefined)));
  return checkedBy(v.union(Object.values(variants) as Variants[keyof Variants][]), (input) => {
    if (!isObject(input)) return v.never(advise(`must be an object with a ${tag}`, instead(input)));
    return Object.entries(variants).find(([name]) => name === input[tag])?.[1] ?? Tag;
  });
}

export interface Breach {
  path: (string | number)[];
  message: string;
}

/** A rule that spans fields. It runs once the fields have their types. */
export function rule<Input>(breaches: (input: Input) => Breach[]): v.RawCheckAction<Input> {
  return v.rawCheck(({ dataset, addIssue }) => {
    if (!dataset.typed) return;
    for (const { path, message } of breaches(dataset.value)) {
      const steps = path.map((key) => ({ type: "unknown", origin: "value", input: undefined, key, value: undefined }));
      addIssue({ message, path: steps as [v.UnknownPathItem, ...v.UnknownPathItem[]] });
    }
  });
}

export function uniqueBy<Item>(field: keyof Item & string): v.RawCheckAction<Item[]> {
  return rule((items) =>
    items.flatMap((item, index) =>
      items.findIndex((other) => other[field] === item[field]) < index
        ? [{ path: [index, field], message: advise("is used twice", "Remove or rename one of them.") }]
        : [],
    ),
  );
}
