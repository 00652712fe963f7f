// How a sandbox is reached with SSH and the web terminal.
import * as v from "valibot";
import { MaybeText } from "./schemas.ts";

const MAX_KEYS = 100;

/** A key's bytes begin with the length of its type, and that type. */
function isPublicKey(text: string): boolean {
  const [, type, base64 = ""] = text.match(/^((?:ssh|ecdsa|sk)-[\w@.-]+) ([A-Za-z\d+/]{40,}=*)(?: \P{Cc}*)?$/u) ?? [];
  const bytes = Buffer.from(base64, "base64");
  return type !== undefined && bytes.toString("latin1", 4, 4 + bytes.readUInt32BE(0)) === type;
}

/** One line with no options, so it adds nothing else to an authorized_keys file. */
export const PublicKey = v.pipe(
  v.string(),
  v.trim(),
  v.maxLength(16_384),
  v.check(isPublicKey, "must be one public key, as in ~/.ssh/id_ed25519.pub"),
);

export const ReachRequest = v.object({
  sshEnabled: v.nullish(v.boolean()),
  sshPublicKeys: v.nullish(v.pipe(v.array(PublicKey), v.maxLength(MAX_KEYS))),
  /** Of stored keys. Their names do too. */
  sshKeyIds: v.nullish(v.pipe(v.array(v.string()), v.maxLength(MAX_KEYS))),
  webTerminalEnabled: v.nullish(v.boolean()),
});
export type ReachRequest = v.InferOutput<typeof ReachRequest>;

export const Connection = v.object({
  /** Only on a server: the local engine has no address. */
  runtimeUrl: MaybeText,
  ssh: v.optional(v.object({ username: v.string(), port: v.number(), proxyCommand: v.string() })),
  /** Whoever has it gets a shell. */
  webTerminalUrl: MaybeText,
});
export type Connection = v.InferOutput<typeof Connection>;
