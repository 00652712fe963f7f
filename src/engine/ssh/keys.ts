// The public keys that a user has stored under names.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { SshKey } from "../../api/network.ts";
import { TangleError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import { writePrivateFile } from "../../base/private-file.ts";

const MAX_KEYS = 1000;

const fileIn = (home: string): string => join(home, "ssh-keys.json");
const save = (home: string, keys: SshKey[]): void => writePrivateFile(fileIn(home), JSON.stringify(keys));

export const listSshKeys = (home: string): SshKey[] =>
  existsSync(fileIn(home)) ? JSON.parse(readFileSync(fileIn(home), "utf8")) : [];

export function findSshKey(home: string, idOrName: string): SshKey {
  const key = listSshKeys(home).find(({ id, name }) => id === idOrName || name === idOrName);
  if (key) return key;
  throw new TangleError("NOT_FOUND", `There is no SSH key named ${idOrName}`, { fix: "tangle ssh-keys list" });
}

export function addSshKey(home: string, name: string, publicKey: string): SshKey {
  const keys = listSshKeys(home);
  if (keys.some((key) => key.name === name)) {
    throw new TangleError("CONFLICT", `There is already an SSH key named ${name}`, {
      nextStep: "Choose another name, or delete that one.",
      fix: `tangle ssh-keys delete ${name}`,
    });
  }
  if (keys.length >= MAX_KEYS)
    throw new TangleError("LIMIT_EXCEEDED", `At most ${MAX_KEYS} SSH keys are kept`, { fix: "tangle ssh-keys list" });
  const [keyType = "", base64 = ""] = publicKey.split(" ");
  const fingerprint = `SHA256:${Bun.SHA256.hash(Buffer.from(base64, "base64"), "base64").replace(/=+$/, "")}`;
  const key = { id: newId("ssh"), name, publicKey, keyType, fingerprint, createdAt: new Date().toISOString() };
  save(home, [...keys, key]);
  return key;
}

export function deleteSshKey(home: string, idOrName: string): SshKey {
  const key = findSshKey(home, idOrName);
  const others = listSshKeys(home).filter(({ id }) => id !== key.id);
  save(home, others);
  return key;
}
