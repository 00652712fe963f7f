import { command } from "../../../cli/command.ts";
import { columns, formatAge } from "../../../cli/format.ts";
import { tangleHome } from "../../../contract/local-engine.ts";
import { Keys, statusOf } from "../../../engine/server/keys.ts";

export default command({
  examples: ["tangle serve keys list"],
  async run() {
    using keys = new Keys(tangleHome());
    const data = keys.all().map((key) => ({ ...key, status: statusOf(key) }));
    if (data.length === 0) return { data, text: "There are no keys. Make one: tangle serve keys create --name <name>" };
    const rows = data.map((key) => [
      key.keyId,
      key.name,
      key.status,
      formatAge(key.createdAt),
      key.expiresAt ?? "never",
    ]);
    return { data, text: columns([["ID", "NAME", "STATUS", "CREATED", "EXPIRES"], ...rows]) };
  },
});
