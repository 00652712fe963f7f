import { call } from "../../client/call.ts";
import { clientCommand } from "../shared/command.ts";
import { sshKeyIds } from "./shared/ids.ts";

export default clientCommand({
  details: "The sandboxes that named it take no new connection with it.",
  args: { name: { description: "The key's name or id" } },
  examples: ["tangle ssh-keys delete laptop"],
  async run({ args: { name }, client }) {
    const [keyId = name] = await sshKeyIds(client, [name]);
    return { data: await call(client, "DELETE /v1/ssh-keys/{keyId}", { params: { keyId } }), done: `Deleted ${name}` };
  },
});
