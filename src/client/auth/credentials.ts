// The keys of auth profiles. Each is kept with its host, so that no edit of the config can send it to another.
import { existsSync } from "node:fs";
import { join } from "node:path";
import * as v from "valibot";
import { type CallerEnv, tangleHome } from "../../base/local-engine.ts";
import { writePrivateFile } from "../../base/private-file.ts";
import { validate } from "../../base/validate.ts";
import { type Keychain, keychainFailure, offerToKeychain } from "../../formats/keychain.ts";
import { readUserJson } from "../../formats/user-file.ts";

/** With no `apiKey`, the keychain has it. */
const Credential = v.object({ profile: v.string(), baseUrl: v.string(), apiKey: v.optional(v.string()) });
type Credential = v.InferOutput<typeof Credential>;
const CredentialsFile = v.looseObject({ keys: v.optional(v.array(Credential), []) });

export type KeyStore = "keychain" | "file";
export const storeOf = ({ apiKey }: Credential): KeyStore => (apiKey === undefined ? "keychain" : "file");

export class Credentials {
  readonly path: string;

  constructor(
    private readonly env: CallerEnv = process.env,
    private readonly keychain: Keychain = Bun.secrets,
  ) {
    this.path = join(tangleHome(env), "credentials.json");
  }

  async list(): Promise<Credential[]> {
    return (await this.read()).keys;
  }

  /** The key for that host: `preferred`'s if it is one of the host's profiles, or else the first one's. */
  async find(
    baseUrl: string,
    preferred?: string,
  ): Promise<{ key: string; profile: string; store: KeyStore } | undefined> {
    const ofHost = (await this.list()).filter((credential) => credential.baseUrl === baseUrl);
    const found = ofHost.find(({ profile }) => profile === preferred) ?? ofHost[0];
    const key = found && (found.apiKey ?? (await this.keychain.get(this.entryOf(found)).catch(keychainFailure)));
    return key ? { key, profile: found.profile, store: storeOf(found) } : undefined;
  }

  async set(profile: string, baseUrl: string, key: string): Promise<KeyStore> {
    const earlier = (await this.list()).find((credential) => credential.profile === profile);
    const entry = { ...this.entryOf({ profile, baseUrl }), value: key };
    const inKeychain = await offerToKeychain(this.keychain, this.env, entry);
    const credential = { profile, baseUrl, apiKey: inKeychain ? undefined : key };
    await this.replace(profile, [credential]);
    const isLeftBehind = earlier && storeOf(earlier) === "keychain" && !(inKeychain && earlier.baseUrl === baseUrl);
    // The new key is safe by now, whether or not the keychain lets go of the old one.
    if (isLeftBehind) await this.keychain.delete(this.entryOf(earlier)).catch(() => {});
    return storeOf(credential);
  }

  async delete(profile: string): Promise<void> {
    const found = (await this.list()).find((credential) => credential.profile === profile);
    if (!found) return;
    if (storeOf(found) === "keychain") await this.keychain.delete(this.entryOf(found)).catch(keychainFailure);
    await this.replace(profile, []);
  }

  private entryOf({ profile, baseUrl }: Credential): { service: string; name: string } {
    return { service: `tangle-auth:${tangleHome(this.env)}`, name: `${profile} ${baseUrl}` };
  }

  private async read(): Promise<v.InferOutput<typeof CredentialsFile>> {
    const written = existsSync(this.path) ? await readUserJson(this.path) : {};
    return validate(CredentialsFile, written, "FILE_INVALID", `${this.path} is not valid`);
  }

  private async replace(profile: string, added: Credential[]): Promise<void> {
    const file = await this.read();
    const keys = [...file.keys.filter((credential) => credential.profile !== profile), ...added];
    writePrivateFile(this.path, `${JSON.stringify({ ...file, keys }, null, 2)}\n`);
  }
}
