import { formatAge, table } from "../../cli/format.ts";
import { call } from "../../client/call.ts";
import { locateSandbox } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";

export default clientCommand({
  details: "Whoever made the sandbox comes first. `--json` prints an array.",
  args: { box: BOX },
  examples: ["tangle permissions list my-box"],
  async run({ args, client }) {
    const params = await locateSandbox(client, args.box);
    const { users } = await call(client, "GET /v1/sandboxes/{id}/permissions", { params });
    const rows = users.map(({ userId, role, createdAt }) => [userId, role, formatAge(createdAt)]);
    return { data: users, text: table(["USER", "ROLE", "ADDED"], rows) };
  },
});
