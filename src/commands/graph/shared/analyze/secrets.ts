// Taking secrets out of a run's record before a model reads it.

import { tangleHome } from "../../../../base/local-engine.ts";
import { formsOf, MASK, maskForms } from "../../../../base/mask.ts";
import { SecretStore } from "../../../../client/secrets.ts";
import { peekConfig } from "../../../../formats/config-file.ts";
import { isSecretName } from "../../../../formats/profile/credentials.ts";

/** Shorter values of variables such as USE_TOKEN are switches. */
const MIN_KEY_LENGTH = 8;

/** What is in a pattern's first group is kept. */
const TOKEN_SHAPES = [
  /()-----BEGIN [A-Z ]{0,40}PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]{0,40}PRIVATE KEY-----|$)/g,
  /()\b(?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|npm_(?!config|package|lifecycle)|hf_|xox[a-z]-|AIza)[\w-]{16,}/g,
  /()\b(?:AKIA|ASIA)[A-Z\d]{16}\b/g,
  /()(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*/g,
  /(\bBearer\s+|\bAuthorization["']?:\s*["']?Basic\s+)[\w.~+/=-]{8,}/gi,
  /(:\/\/[^\s/:@]{0,100}:)[^\s/@]{1,200}(?=@)/g,
  /((?:(?:api|access|private|secret)[_-]?key|token|secret|password|passwd)\\?["']?\s?[=:]\s?\\?["']?)[^\s"'\\&,;[]{8,}/gi,
];

export type Mask = (text: string) => string;

export function maskOf(secrets: string[]): Mask {
  const forms = formsOf(secrets.flatMap((value) => [value, value.trim(), encodeURIComponent(value.toWellFormed())]));
  return (text) => TOKEN_SHAPES.reduce((masked, shape) => masked.replace(shape, `$1${MASK}`), maskForms(text, forms));
}

/** Masks stored secrets, keys in the environment, and text in the shape of a token. A locked keychain throws. */
export async function userMask(): Promise<Mask> {
  const store = new SecretStore();
  const stored = await store.values((await store.list()).map(({ name }) => name));
  const { keyNames } = await peekConfig(tangleHome());
  const keys = Object.entries(process.env).flatMap(([name, value = ""]) =>
    (isSecretName(name) || /_KEY$/.test(name) || keyNames.includes(name)) && value.length >= MIN_KEY_LENGTH
      ? [value]
      : [],
  );
  return maskOf([...Object.values(stored), ...keys]);
}
