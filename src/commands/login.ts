import { ACCOUNT_ID, DEFAULT_ACCOUNT } from "../api/logins.ts";
import { TangleError } from "../base/errors.ts";
import { tangleHome } from "../base/local-engine.ts";
import { HARNESS_IDS } from "../base/names.ts";
import { secretValue } from "../cli/ask.ts";
import { command } from "../cli/command.ts";
import { flag, usageError } from "../cli/flags.ts";
import { connect } from "../client/client.ts";
import { readConfig, updateConfig } from "../formats/config-file.ts";
import { signIn } from "./shared/sign-in.ts";

export default command({
  details:
    "Runs the agent's own login and keeps it in the Tangle home, apart from the one that the agent has on this machine. A prompt uses it when there is no model key, or when `--account` names it.",
  args: { harness: { completes: HARNESS_IDS, description: `The agent: ${HARNESS_IDS.join(", ")}` } },
  flags: {
    account: flag.string("id", "The name to keep it under", { format: ACCOUNT_ID, default: DEFAULT_ACCOUNT }),
    token: flag.boolean("Keep a long-lived token instead, read from stdin or a hidden prompt"),
    allowInside: flag.boolean(
      "Instead of signing in, let this agent's login enter sandboxes where it cannot stay outside",
      { conflicts: ["token"] },
    ),
  },
  examples: ["tangle login codex", "tangle login codex --account work", "tangle login claude-code --token"],
  check({ args }) {
    if (HARNESS_IDS.some((id) => id === args.harness)) return;
    throw usageError(`There is no agent named ${args.harness}`, { nextStep: `Use one of ${HARNESS_IDS.join(", ")}.` });
  },
  async run({ args: { harness }, flags: { account, token: takesToken, allowInside }, typed, globals, signal }) {
    if (globals.baseUrl && !globals.local) {
      throw new TangleError("UNSUPPORTED", "--base-url cannot be used here", { cause: "logins stay on this machine" });
    }
    if (typed.has("allowInside")) {
      const others = (await readConfig(tangleHome())).loginsInside.filter((id) => id !== harness);
      await updateConfig(tangleHome(), { loginsInside: allowInside ? [...others, harness] : others });
      const done = `${harness}'s login may ${allowInside ? "now" : "no longer"} enter a sandbox`;
      return { data: { harness, allowInside }, done };
    }
    const client = connect({ globals: { ...globals, local: true }, signal });
    const token = takesToken ? (await secretValue("Paste the token", signal)).trim() : undefined;
    const login = await signIn(client, { harness, account }, { token, json: globals.json });
    const done = `Signed in. Use it with: tangle agent prompt --harness ${harness} --account ${account}`;
    return { data: login, done };
  },
});
