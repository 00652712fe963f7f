import { TangleError } from "../../base/errors.ts";
import { confirmDeletion } from "../../cli/ask.ts";
import { command } from "../../cli/command.ts";
import { SecretStore } from "../../client/secrets.ts";
import { FORCE } from "../shared/flags.ts";

export default command({
  details: "It asks first; a script has to pass `--force`.",
  args: { name: { description: "The secret's name" } },
  flags: { force: FORCE },
  examples: ["tangle secret delete wiki --force"],
  async run({ args: { name }, flags }) {
    const secrets = new SecretStore();
    if (!secrets.has(name))
      throw new TangleError("NOT_FOUND", `There is no secret named ${name}`, { fix: "tangle secret list" });
    if (!flags.force) await confirmDeletion(`Delete the secret ${name}?`, ["secret", "delete", name]);
    await secrets.delete(name);
    return { data: { deleted: [name] }, done: `Deleted ${name}` };
  },
});
