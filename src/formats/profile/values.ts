import * as v from "valibot";
import { isSecretName, looksLikeCredential } from "./credentials.ts";
import { advise, checkedBy, fields, isObject, mapOf, oneOf, taggedBy, Words } from "./shapes.ts";

const USE_A_SECRET = 'Store it with `tangle secret create NAME` and write {"kind":"secret-ref","key":"NAME"}.';

export const Shareable = v.pipe(
  Words,
  v.check((text) => !/\p{Cc}/u.test(text), advise("must not hold control characters", "Keep it to one plain line.")),
  v.check((text) => !looksLikeCredential(text), advise("looks like a credential", USE_A_SECRET)),
);

export const SecretKey = v.pipe(
  Shareable,
  v.regex(/\S/, advise("must not be blank", "Give the name of a secret.")),
  v.maxLength(500, advise("is longer than 500 characters", "Give the secret's name, not its value.")),
);

const quotable = (input: unknown): string =>
  typeof input === "string" && input.length <= 80 && !looksLikeCredential(input) ? JSON.stringify(input) : '"…"';

export const Value = taggedBy(
  "kind",
  {
    public: fields({ kind: v.literal("public"), value: Shareable }),
    "secret-ref": fields({
      kind: v.literal("secret-ref"),
      key: SecretKey,
      format: v.optional(oneOf(["raw", "bearer"])),
    }),
  },
  (input) => `Write {"kind":"public","value":${quotable(input)}}.`,
);
export type Value = v.InferOutput<typeof Value>;

function valuesNamed(name: v.GenericSchema<string>): v.GenericSchema<Record<string, Value>> {
  const values = mapOf(Value, name);
  // Checked with the key, so that a bare value under a secret name is never quoted back.
  return checkedBy(values, (input) => {
    const isExposed = (key: string): boolean => {
      const value = isObject(input) ? input[key] : undefined;
      return isSecretName(key) && !(isObject(value) && value.kind === "secret-ref");
    };
    const checked = v.pipe(
      name,
      v.check((key) => !isExposed(key), advise("names a secret, so it must be a secret-ref", USE_A_SECRET)),
    );
    const exposedKeys = isObject(input) ? Object.keys(input).filter(isExposed) : [];
    const exposedValues = exposedKeys.map((key) => (input as Record<string, unknown>)[key]);
    const item = v.lazy((value) => (exposedValues.includes(value) ? v.unknown() : Value));
    return mapOf(item, checked);
  });
}

export const VariableName = v.pipe(
  Words,
  v.regex(/^[A-Za-z_]\w*$/, advise("is not a variable name", "Use letters, digits and _, with no digit first.")),
);
export const HeaderName = v.pipe(
  Words,
  v.regex(/^[\w!#$%&'*+.^`|~-]+$/, advise("is not a header name", "Use letters, digits and -.")),
);
export const EnvValues = valuesNamed(VariableName);
export const HeaderValues = valuesNamed(HeaderName);

export const Ref = taggedBy(
  "kind",
  {
    inline: fields({ kind: v.literal("inline"), name: Words, content: Words }),
    github: fields({
      kind: v.literal("github"),
      path: Words,
      repository: v.optional(Words),
      ref: v.optional(Words),
      name: v.optional(Words),
    }),
  },
  () => 'Write {"kind":"inline","name":"…","content":"…"} or {"kind":"github","repository":"owner/repo","path":"…"}.',
);
export type Ref = v.InferOutput<typeof Ref>;
export type InlineRef = Extract<Ref, { kind: "inline" }>;

export const Metadata = v.optional(mapOf(v.unknown()));
