import { flag } from "../../cli/flags.ts";
import { call } from "../../client/call.ts";
import { clientCommand } from "../shared/command.ts";
import { readPublicKey } from "../shared/public-key.ts";

export default clientCommand({
  details: "`tangle sandbox create --ssh-keys <name>` then lets it in.",
  args: { name: { description: "A name for the key" } },
  flags: { keyFile: flag.string("path", "The file with the public key", { required: true }) },
  examples: ["tangle ssh-keys add laptop --key-file ~/.ssh/id_ed25519.pub"],
  async run({ args: { name }, flags, client }) {
    const body = { name, publicKey: await readPublicKey(flags.keyFile) };
    const data = await call(client, "POST /v1/ssh-keys", { body });
    return { data, done: `Stored ${name} (${data.sshKey.fingerprint})` };
  },
});
