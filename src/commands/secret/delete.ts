import { TangleError } from "../../base/errors.ts";
import { shellQuote } from "../../base/shell.ts";
import { command } from "../../cli/command.ts";
import { confirm } from "../../cli/confirm.ts";
import { status } from "../../cli/progress.ts";
import { SecretStore } from "../../client/secrets.ts";

export default command({
  details: ["It asks first; a script has to pass `--force`."],
  args: { name: { description: "The secret's name" } },
  flags: { force: { type: "boolean", short: "f", description: "Do not ask" } },
  examples: ["tangle secret delete wiki --force"],
  async run({ args: { name }, flags }) {
    const secrets = new SecretStore();
    if (!secrets.has(name))
      throw new TangleError("NOT_FOUND", `There is no secret named ${name}`, { fix: "tangle secret list" });
    const unattended = { what: "Deleting needs --force", fix: `tangle secret delete ${shellQuote(name)} --force` };
    if (!flags.force && !(await confirm(`Delete the secret ${name}?`, unattended))) {
      throw new TangleError("CANCELLED", "Nothing was deleted");
    }
    await secrets.delete(name);
    status.success(`Deleted ${name}`);
    return { data: { deleted: [name] } };
  },
});
