import { BATCH_ID } from "../../../api/batch/names.ts";
import { usageError } from "../../../cli/flags.ts";

/** Splits the `id=value` of a flag. */
export function pair(name: string, text: string, form: string): [id: string, value: string] {
  const [id = "", value] = text.split(/=(.*)/s);
  const refuse = (cause: string): never => {
    throw usageError(`${name} cannot take "${text.slice(0, 80)}"`, { cause, nextStep: `Write ${name} ${form}.` });
  };
  if (value === undefined) return refuse('it has no "="');
  if (!BATCH_ID.pattern.test(id)) refuse(`an id must be ${BATCH_ID.expected}`);
  return value.trim() === "" ? refuse('there is nothing after the "="') : [id, value];
}
