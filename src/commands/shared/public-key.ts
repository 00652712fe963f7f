import { messageOf } from "../../base/errors.ts";
import { usageError } from "../../cli/flags.ts";

/** Checked here, so that a private key given by mistake is never sent or printed. */
export async function checkPublicKey(text: string, from: string): Promise<string> {
  const [{ is }, { PublicKey }] = await Promise.all([import("valibot"), import("../../api/connection.ts")]);
  if (is(PublicKey, text)) return text.trim();
  throw usageError(`${from} is not a public key`, {
    cause: `${text}`.includes("PRIVATE KEY") ? "it is a private one" : "it must be one line, such as ssh-ed25519 AAAA…",
    nextStep: "Use the file that ends in .pub.",
  });
}

export async function readPublicKey(path: string): Promise<string> {
  const text = await Bun.file(path)
    .text()
    .catch((thrown) => Promise.reject(usageError(`Cannot read ${path}`, { cause: messageOf(thrown) })));
  return checkPublicKey(text, path);
}
