import { tangleHome } from "../../../base/local-engine.ts";
import { command } from "../../../cli/command.ts";
import { formatAge } from "../../../cli/format.ts";
import { listing } from "../../../cli/progress.ts";
import { Keys, statusOf } from "../../../server/team/keys.ts";

export default command({
  examples: ["tangle serve keys list"],
  async run() {
    using keys = new Keys(tangleHome());
    const data = keys.all().map((key) => ({ ...key, status: statusOf(key) }));
    const rows = data.map((key) => [
      key.keyId,
      key.name,
      key.status,
      formatAge(key.createdAt),
      key.expiresAt ?? "never",
    ]);
    const hint = "No keys. Make one with: tangle serve keys create --name <name>";
    return listing(data, ["ID", "NAME", "STATUS", "CREATED", "EXPIRES"], rows, hint);
  },
});
