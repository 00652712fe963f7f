import { command } from "../../cli/command.ts";
import { columns } from "../../cli/format.ts";
import { oneLine } from "../../cli/sanitise.ts";
import { findKey } from "../../client/auth/key.ts";
import { checkAccess } from "../../client/auth/profiles.ts";
import { isHosted } from "../../client/hosted/fit.ts";
import { notSignedIn } from "../../client/remote-transport.ts";
import { chooseTarget } from "../../client/target.ts";

const PLACES: Readonly<Record<string, string>> = { keychain: "the keychain", file: "credentials.json" };

export default command({
  details: "Asks the host whether it takes the key, and exits 77 if not. The key itself is never printed.",
  examples: ["tangle auth status", "tangle auth status --json"],
  async run({ globals, signal }) {
    const target = chooseTarget(globals);
    if (target.kind === "local") {
      return { data: { target: "local", authenticated: false }, text: "Commands run on this machine, with no login" };
    }
    const { baseUrl } = target;
    const found = await findKey(target);
    if (!found) throw notSignedIn(baseUrl);
    await checkAccess(target, signal);
    const hosted = await isHosted({ target, signal });
    const { profile = null, source } = found;
    const rows = [
      ["Host", `${baseUrl} (${hosted ? "hosted service" : "tangle serve"})`],
      ["Key", `accepted, from ${PLACES[source] ?? source}`],
      ...(profile ? [["Profile", oneLine(profile)]] : []),
    ];
    const data = { target: hosted ? "hosted" : "server", authenticated: true, baseUrl, profile, keySource: source };
    return { data, text: columns(rows) };
  },
});
