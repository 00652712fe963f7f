import { command } from "../../cli/command.ts";
import { formatAge, table } from "../../cli/format.ts";
import { emptyList } from "../../cli/progress.ts";
import { SecretStore } from "../../client/secrets.ts";

export default command({
  details: "No command prints a value. `--json` prints an array.",
  examples: ["tangle secret list"],
  async run() {
    const secrets = await new SecretStore().list();
    if (secrets.length === 0) return emptyList(secrets, "No secrets. Store one with: tangle secret create <name>");
    const rows = secrets.map(({ name, store, updatedAt }) => [name, store, formatAge(updatedAt)]);
    return { data: secrets, text: table(["NAME", "KEPT IN", "UPDATED"], rows) };
  },
});
