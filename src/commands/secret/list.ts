import { command } from "../../cli/command.ts";
import { formatAge } from "../../cli/format.ts";
import { listing } from "../../cli/progress.ts";
import { SecretStore } from "../../formats/secret-store.ts";

export default command({
  details: "No command prints a value. `--json` prints an array.",
  examples: ["tangle secret list"],
  async run() {
    const secrets = await new SecretStore().list();
    const rows = secrets.map(({ name, store, updatedAt, hosts = [] }) => [
      name,
      store,
      formatAge(updatedAt),
      hosts.join(", "),
    ]);
    const hint = "No secrets. Store one with: tangle secret create <name>";
    return listing(secrets, ["NAME", "KEPT IN", "UPDATED", "ONLY FOR"], rows, hint);
  },
});
