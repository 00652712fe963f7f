import { messageOf, TangleError } from "../base/errors.ts";
import type { CallerEnv } from "../base/local-engine.ts";

export type Keychain = typeof Bun.secrets;

/** False where there is no keychain, or it will not take the value. */
export async function offerToKeychain(
  keychain: Keychain,
  { TANGLE_SECRET_STORE, DBUS_SESSION_BUS_ADDRESS }: CallerEnv,
  entry: { service: string; name: string; value: string },
): Promise<boolean> {
  // With no session bus, libsecret would try to launch one.
  if (TANGLE_SECRET_STORE === "file" || (process.platform === "linux" && !DBUS_SESSION_BUS_ADDRESS)) return false;
  try {
    await keychain.set(entry);
    return true;
  } catch {
    return false;
  }
}

export function keychainFailure(thrown: unknown): never {
  throw new TangleError("UNAVAILABLE", "The keychain cannot be used", {
    cause: messageOf(thrown),
    nextStep: "Unlock it and try again.",
  });
}
