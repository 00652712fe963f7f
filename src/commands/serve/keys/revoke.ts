import { tangleHome } from "../../../base/local-engine.ts";
import { command } from "../../../cli/command.ts";
import { Keys } from "../../../server/team/keys.ts";

export default command({
  details:
    "A running server refuses the key at once, and within a second ends its open requests and its name's terminals and fleet tokens. With a name's last key, that name's work stops too. Its files are kept for a later key.",
  args: { key: { description: "A key's id, or a name for all of its keys" } },
  examples: ["tangle serve keys revoke key_3f9a1c0b7d2e", "tangle serve keys revoke alice"],
  async run({ args }) {
    using keys = new Keys(tangleHome());
    const revoked = keys.revoke(args.key);
    return { data: { revoked }, text: revoked.map(({ keyId, name }) => `Revoked ${keyId} of ${name}`).join("\n") };
  },
});
