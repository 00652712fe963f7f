// The server's bearer keys. `tangle serve keys` and a running server share the file, so a change counts at once.
import { Database } from "bun:sqlite";
import { join } from "node:path";
import { TangleError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import { Table } from "../../engine/store/table.ts";
import { prepareServerFolder } from "./settings.ts";

const PREFIX = "sk-tan-";

export interface Key {
  keyId: string;
  /** Whose work it reaches. Keys with the same name share it. */
  name: string;
  createdAt: string;
  expiresAt?: string;
  revokedAt?: string;
}

export type KeyStatus = "active" | "expired" | "revoked";

export function statusOf({ revokedAt, expiresAt }: Key): KeyStatus {
  if (revokedAt) return "revoked";
  return expiresAt && Date.parse(expiresAt) <= Date.now() ? "expired" : "active";
}

/** A key is 256 random bits, so a slow hash would add nothing. */
const hashOf = (secret: string): string => Bun.SHA256.hash(secret, "hex");

export class Keys implements Disposable {
  private readonly database: Database;
  private readonly table: Table<{ id: string; key: Key }>;

  constructor(home: string) {
    this.database = new Database(join(prepareServerFolder(home), "keys.db"), { create: true, strict: true });
    this.database.run("PRAGMA busy_timeout = 5000; PRAGMA journal_mode = WAL");
    this.database.run("CREATE TABLE IF NOT EXISTS keys (id TEXT PRIMARY KEY, doc TEXT NOT NULL)");
    this.table = new Table(this.database, "keys");
  }

  create(name: string, lifetimeMs?: number): Key & { key: string } {
    const secret = PREFIX + crypto.getRandomValues(new Uint8Array(32)).toHex();
    const expiresAt = lifetimeMs === undefined ? undefined : new Date(Date.now() + lifetimeMs).toISOString();
    const key: Key = { keyId: newId("key"), name, createdAt: new Date().toISOString(), expiresAt };
    this.table.put({ id: hashOf(secret), key });
    return { ...key, key: secret };
  }

  all(): Key[] {
    return this.table.all().map(({ key }) => key);
  }

  find(secret: string): Key | undefined {
    return this.table.get(hashOf(secret))?.key;
  }

  /** Revokes the key with this id, or all with this name, and returns them. */
  revoke(idOrName: string): Key[] {
    const found = this.table.all().filter(({ key }) => key.keyId === idOrName || key.name === idOrName);
    if (found.length === 0) {
      throw new TangleError("NOT_FOUND", "No key has that id or name", { fix: "tangle serve keys list" });
    }
    const revokedAt = new Date().toISOString();
    return found.map(({ id, key }) => this.table.put({ id, key: { revokedAt, ...key } }).key);
  }

  /** Whether something that a key of this name made at `time` still holds. Revoking any of them ends it. */
  vouchesFor(name: string, time: number): boolean {
    const keys = this.all().filter((key) => key.name === name);
    const revokedSince = keys.some(({ revokedAt }) => revokedAt && Date.parse(revokedAt) >= time);
    return !revokedSince && keys.some((key) => statusOf(key) === "active");
  }

  [Symbol.dispose](): void {
    this.database.close();
  }
}
