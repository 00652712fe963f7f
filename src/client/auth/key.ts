// Which key a request to a host carries.

import { HOSTED_URL, PLATFORM_URL } from "../../api/remote-host.ts";
import { TangleError } from "../../base/errors.ts";
import { peekAuthProfiles } from "../../formats/config-file.ts";
import { readUserText } from "../../formats/user-file.ts";
import { profileNamedIn, type RemoteTarget } from "../target.ts";
import type { KeyStore } from "./credentials.ts";

export interface FoundKey {
  key: string;
  source: "--api-key" | "TANGLE_API_KEY_FILE" | "TANGLE_API_KEY" | KeyStore;
  /** Set for a stored key. */
  profile?: string;
}

/** The keychain is asked once a process, as it may ask the user each time. */
const stored = new Map<string, FoundKey>();

/** The hosted service and its platform are one party with two addresses. */
export const keyHostOf = (baseUrl: string): string => (baseUrl === PLATFORM_URL ? HOSTED_URL : baseUrl);

export function checkKey(text: string): string {
  const key = text.trim();
  if (/^[!-~]*$/.test(key)) return key;
  throw new TangleError("UNAUTHORIZED", "The API key is malformed", { cause: "it must be one word of ASCII" });
}

/** The file is read for each request, so that a rotated key is picked up. */
export async function givenKey({ apiKey, env }: Pick<RemoteTarget, "apiKey" | "env">): Promise<FoundKey | undefined> {
  const file = env.TANGLE_API_KEY_FILE;
  const source = apiKey !== undefined ? "--api-key" : file ? "TANGLE_API_KEY_FILE" : "TANGLE_API_KEY";
  const key = checkKey(apiKey ?? (file ? await readUserText(file) : (env.TANGLE_API_KEY ?? "")));
  return key ? { key, source } : undefined;
}

async function storedKey({ home, env, baseUrl }: RemoteTarget): Promise<FoundKey | undefined> {
  const slot = `${home} ${baseUrl}`;
  if (stored.has(slot)) return stored.get(slot);
  const { Credentials } = await import("./credentials.ts");
  const preferred = profileNamedIn(env) ?? peekAuthProfiles(home).active;
  const found = await new Credentials(env).find(keyHostOf(baseUrl), preferred);
  if (!found) return undefined;
  const result = { key: checkKey(found.key), source: found.store, profile: found.profile };
  if (found.store === "keychain") stored.set(slot, result);
  return result;
}

export const findKey = async (target: RemoteTarget): Promise<FoundKey | undefined> =>
  (await givenKey(target)) ?? storedKey(target);
