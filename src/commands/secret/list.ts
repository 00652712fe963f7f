import { command } from "../../cli/command.ts";
import { columns, formatAge } from "../../cli/format.ts";
import { status } from "../../cli/progress.ts";
import { oneLine } from "../../cli/sanitise.ts";
import { STDOUT, styleFor } from "../../cli/terminal.ts";
import { SecretStore } from "../../client/secrets.ts";

export default command({
  details: ["No command prints a value. `--json` prints an array."],
  examples: ["tangle secret list"],
  async run() {
    const secrets = await new SecretStore().list();
    if (secrets.length === 0) {
      status.info("No secrets. Store one with: tangle secret create <name>");
      return { data: secrets };
    }
    const rows = secrets.map(({ name, store, updatedAt }) => [oneLine(name), store, formatAge(updatedAt)]);
    return { data: secrets, text: columns([["NAME", "KEPT IN", "UPDATED"].map(styleFor(STDOUT).dim), ...rows]) };
  },
});
