// A file for each secret, so that writers never race. It holds the value too, unless the keychain took that.
import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { TangleError } from "../base/errors.ts";
import { type CallerEnv, tangleHome } from "../base/local-engine.ts";
import { writePrivateFile } from "../base/private-file.ts";
import { shellQuote } from "../base/shell.ts";
import { type Keychain, keychainFailure, offerToKeychain } from "./keychain.ts";
import { readUserJson } from "./user-file.ts";

export interface SecretSummary {
  name: string;
  store: "keychain" | "file";
  updatedAt: string;
  /** It is for these alone, and never enters a sandbox. */
  hosts?: string[];
}
type SecretFile = SecretSummary & { value?: string };

export class SecretStore {
  private readonly folder: string;
  private readonly service: string;

  constructor(
    private readonly env: CallerEnv = process.env,
    private readonly keychain: Keychain = Bun.secrets,
  ) {
    this.folder = join(tangleHome(env), "secrets");
    this.service = `tangle:${tangleHome(env)}`;
  }

  has(name: string): boolean {
    return existsSync(this.pathOf(name));
  }

  async list(): Promise<SecretSummary[]> {
    const files = existsSync(this.folder) ? readdirSync(this.folder).filter((file) => file.endsWith(".json")) : [];
    const stored = (await Promise.all(files.map((file) => readUserJson(join(this.folder, file))))) as SecretFile[];
    return stored.map(({ value, ...summary }) => summary).sort((a, b) => a.name.localeCompare(b.name));
  }

  async set(name: string, value: string, hosts?: string[]): Promise<SecretSummary> {
    const wasInKeychain = this.has(name) && (await this.read(name)).store === "keychain";
    const inKeychain = await offerToKeychain(this.keychain, this.env, { service: this.service, name, value });
    const store = inKeychain ? "keychain" : "file";
    const summary = { name, store, updatedAt: new Date().toISOString(), hosts } as const;
    writePrivateFile(this.pathOf(name), JSON.stringify(store === "file" ? { ...summary, value } : summary));
    // The new value is safe by now, whether or not the keychain lets go of the old one.
    if (wasInKeychain && store === "file") await this.keychain.delete({ service: this.service, name }).catch(() => {});
    return summary;
  }

  async get(name: string): Promise<string> {
    const { store, value } = await this.read(name);
    const found =
      store === "file" ? value : await this.keychain.get({ service: this.service, name }).catch(keychainFailure);
    if (typeof found === "string") return found;
    throw new TangleError("SECRET_MISSING", `The secret ${name} is no longer in the ${store}`, {
      fix: `tangle secret create ${shellQuote(name)} --force`,
    });
  }

  async hostsOf(name: string): Promise<string[] | undefined> {
    return this.has(name) ? (await this.read(name)).hosts : undefined;
  }

  /** Those that may enter a sandbox. */
  async values(names: readonly string[]): Promise<Record<string, string>> {
    const entries = names.map(async (name) => ((await this.hostsOf(name)) ? [] : [[name, await this.get(name)]]));
    return Object.fromEntries((await Promise.all(entries)).flat());
  }

  async delete(name: string): Promise<void> {
    if ((await this.read(name)).store === "keychain")
      await this.keychain.delete({ service: this.service, name }).catch(keychainFailure);
    rmSync(this.pathOf(name), { force: true });
  }

  private async read(name: string): Promise<SecretFile> {
    if (this.has(name)) return (await readUserJson(this.pathOf(name))) as SecretFile;
    throw new TangleError("SECRET_MISSING", `There is no secret named ${name}`, {
      fix: `tangle secret create ${shellQuote(name)}`,
    });
  }

  /** Hashed, as a name may hold slashes or differ from another only by case. */
  private pathOf(name: string): string {
    return join(this.folder, `${Bun.SHA256.hash(name, "hex")}.json`);
  }
}
