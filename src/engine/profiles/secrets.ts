import { TangleError } from "../../base/errors.ts";
import { shellQuote } from "../../base/shell.ts";
import type { Value } from "../../formats/profile/schema.ts";

export type SecretValues = Readonly<Record<string, string>>;

export function resolveValue(value: Value, secrets: SecretValues): string {
  if (value.kind === "public") return value.value;
  if (!Object.hasOwn(secrets, value.key)) {
    throw new TangleError("SECRET_MISSING", `The profile needs the secret ${value.key}, and was not given it`, {
      nextStep: `Store it, then add --secret ${shellQuote(value.key)}.`,
      fix: `tangle secret create ${shellQuote(value.key)}`,
    });
  }
  return `${value.format === "bearer" ? "Bearer " : ""}${secrets[value.key]}`;
}

export const resolveValues = (values: Record<string, Value> = {}, secrets: SecretValues): Record<string, string> =>
  Object.fromEntries(Object.entries(values).map(([name, value]) => [name, resolveValue(value, secrets)]));
