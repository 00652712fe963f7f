import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { ReachRequest } from "../../../api/connection.ts";
import { type FlagValues, flag, usageError } from "../../../cli/flags.ts";
import type { Client } from "../../../client/client.ts";
import { checkPublicKey, readPublicKey } from "../../shared/public-key.ts";
import { sshKeyIds } from "../../ssh-keys/shared/ids.ts";

export const REACH_FLAGS = {
  ssh: flag.boolean("Allow `tangle ssh`, with your usual public key unless another is named"),
  sshKey: flag.string("key", "Allow SSH with this public key", { repeatable: true }),
  sshKeys: flag.string("name", "Allow SSH with these keys from `tangle ssh-keys`", { variadic: true }),
  sshKeyFile: flag.string("path", "Allow SSH with the public keys in these files", { variadic: true }),
  webTerminal: flag.boolean("Give it a link that opens a shell in the browser"),
};

function usualKeyFile(): string {
  const found = ["ed25519", "ecdsa", "rsa"].map((type) => join(homedir(), `.ssh/id_${type}.pub`)).find(existsSync);
  if (found) return found;
  throw usageError("--ssh found no public key", {
    cause: "there is no id_ed25519.pub, id_ecdsa.pub or id_rsa.pub in ~/.ssh",
    nextStep: "Name one with --ssh-key-file, or make one.",
    fix: "ssh-keygen -t ed25519",
  });
}

export async function reachRequest(client: Client, flags: FlagValues<typeof REACH_FLAGS>): Promise<ReachRequest> {
  const { ssh, sshKey, sshKeys, sshKeyFile } = flags;
  const webTerminalEnabled = flags.webTerminal || undefined;
  const namesKeys = sshKey.length + sshKeys.length + sshKeyFile.length > 0;
  if (!ssh && !namesKeys) return { webTerminalEnabled };
  const sshPublicKeys = await Promise.all([
    ...sshKey.map((text) => checkPublicKey(text, "--ssh-key")),
    ...(namesKeys ? sshKeyFile : [usualKeyFile()]).map(readPublicKey),
  ]);
  return { sshEnabled: true, sshPublicKeys, sshKeyIds: await sshKeyIds(client, sshKeys), webTerminalEnabled };
}
