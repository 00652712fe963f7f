import { SECRET_HOST } from "../../api/secret.ts";
import { TangleError } from "../../base/errors.ts";
import { LIMITS } from "../../base/names.ts";
import { shellQuote } from "../../base/shell.ts";
import { confirm, secretValue } from "../../cli/ask.ts";
import { command } from "../../cli/command.ts";
import { flag, usageError } from "../../cli/flags.ts";
import { looksLikeCredential } from "../../formats/profile/credentials.ts";
import { SecretStore } from "../../formats/secret-store.ts";
import { tooLarge } from "../../formats/user-file.ts";

export default command({
  details:
    "The value is read from stdin, less one closing newline, or typed unseen on a terminal. It goes in the system's keychain, or where there is none in a file that only you can read. Set `TANGLE_SECRET_STORE=file` to always use a file.",
  args: {
    name: { description: "The name that a profile's secret-ref and --secret use" },
    value: { description: "The value. Given here, it shows in your shell's history", optional: true },
  },
  flags: {
    valueStdin: flag.boolean("Read the value from stdin, and from nowhere else"),
    host: flag.string("host", "Keep it out of sandboxes, and have the gateway add it to HTTPS requests to this host", {
      repeatable: true,
      format: SECRET_HOST,
    }),
    force: flag.boolean("Replace a secret of that name without asking", { short: "f" }),
  },
  examples: [
    "tangle secret create wiki",
    "tangle secret create API_TOKEN --host api.example.com --value-stdin < token.txt",
  ],
  check({ args: { name, value }, flags }) {
    if (flags.valueStdin && value !== undefined) throw usageError("--value-stdin cannot be used with a value");
    if (looksLikeCredential(name))
      throw usageError("The name looks like a credential", { nextStep: "Give the name first." });
    if (!/^\P{Cc}{1,500}$/u.test(name) || !name.trim())
      throw usageError("A secret's name must be 1 to 500 printable characters");
  },
  async run({ args: { name, value: given }, flags, signal }) {
    const secrets = new SecretStore();
    const unattended = {
      what: `Replacing the secret ${name} needs --force`,
      fix: `tangle secret create ${shellQuote(name)} --force`,
    };
    if (secrets.has(name) && !flags.force && !(await confirm(`Replace the secret ${name}?`, unattended))) {
      throw new TangleError("CANCELLED", "The secret was left as it was");
    }
    const value = given ?? (await secretValue(`Value of ${name}`, signal));
    if (value === "" || value.includes("\0"))
      throw usageError("A secret's value must be text, and not empty", {
        nextStep: "Type it at the prompt, or pipe it in.",
      });
    if (Buffer.byteLength(value) > LIMITS.secretBytes) throw tooLarge("The secret", LIMITS.secretBytes);
    const summary = await secrets.set(name, value, flags.host.length > 0 ? flags.host : await secrets.hostsOf(name));
    const done = `Stored ${name} in ${summary.store === "file" ? "a file that only you can read" : "the keychain"}`;
    return { data: summary, done };
  },
});
