import { tangleHome } from "../../../base/local-engine.ts";
import { command } from "../../../cli/command.ts";
import { flag } from "../../../cli/flags.ts";
import { status } from "../../../cli/progress.ts";
import { Keys } from "../../../server/team/keys.ts";
import { SPAN } from "../../shared/flags.ts";

export default command({
  details: [
    "Run it on the server's machine, whether or not the server is running. Only the key's hash is stored, so it is shown once.",
    "Keys with the same name share their work. To rotate one, create another with its name and revoke the old id.",
  ],
  flags: {
    name: flag.string("name", "Whose key it is", {
      required: true, // It names a folder, and some file systems ignore case.
      format: {
        pattern: /^(?!key_)[a-z\d][a-z\d._@-]{0,63}$/,
        expected: "up to 64 small letters, digits or ._@- with a letter or digit first, and not begin with key_",
      },
    }),
    expiresIn: { ...SPAN, description: "How long it works. Unset: until it is revoked" },
  },
  examples: ["tangle serve keys create --name alice", "tangle serve keys create --name ci --expires-in 30d"],
  async run({ flags: { name, expiresIn } }) {
    using keys = new Keys(tangleHome());
    const made = keys.create(name, expiresIn);
    status.info(
      `Made ${made.keyId} for ${name}${made.expiresAt ? `, until ${made.expiresAt}` : ""}. It is shown only now`,
    );
    return { data: made, text: made.key };
  },
});
