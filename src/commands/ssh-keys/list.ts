import { formatAge } from "../../cli/format.ts";
import { listing } from "../../cli/progress.ts";
import { call } from "../../client/call.ts";
import { clientCommand } from "../shared/command.ts";

export default clientCommand({
  examples: ["tangle ssh-keys list"],
  async run({ client }) {
    const data = await call(client, "GET /v1/ssh-keys");
    const rows = data.sshKeys.map((key) => [key.name, key.keyType, key.fingerprint, formatAge(key.createdAt)]);
    const hint = "No SSH keys. Store one with: tangle ssh-keys add <name> --key-file <path>";
    return listing(data, ["NAME", "TYPE", "FINGERPRINT", "ADDED"], rows, hint);
  },
});
