import { TangleError } from "../../base/errors.ts";
import { confirmDeletion } from "../../cli/ask.ts";
import { call } from "../../client/call.ts";
import { isHosted } from "../../client/hosted/fit.ts";
import { SecretStore } from "../../formats/secret-store.ts";
import { clientCommand } from "../shared/command.ts";
import { FORCE } from "../shared/flags.ts";

export default clientCommand({
  details: "It asks first; a script has to pass `--force`. When you are signed in to a server, its copy goes too.",
  args: { name: { description: "The secret's name" } },
  flags: { force: FORCE },
  examples: ["tangle secret delete wiki --force"],
  async run({ args: { name }, flags, client }) {
    const secrets = new SecretStore();
    if (!secrets.has(name))
      throw new TangleError("NOT_FOUND", `There is no secret named ${name}`, { fix: "tangle secret list" });
    if (!flags.force) await confirmDeletion(`Delete the secret ${name}?`, ["secret", "delete", name]);
    await secrets.delete(name);
    if (client.target.kind === "remote" && !(await isHosted(client)))
      await call(client, "DELETE /v1/secrets/{name}", { params: { name } });
    return { data: { success: true, deleted: name }, done: `Deleted ${name}` };
  },
});
