import { HOSTED_URL } from "../../api/remote-host.ts";
import { TangleError } from "../../base/errors.ts";
import { tangleHome } from "../../base/local-engine.ts";
import { shellQuote } from "../../base/shell.ts";
import { command } from "../../cli/command.ts";
import { flag, usageError } from "../../cli/flags.ts";
import { status } from "../../cli/progress.ts";
import { checkKey, givenKey } from "../../client/auth/key.ts";
import { listProfiles, nameProfileFor, saveProfile } from "../../client/auth/profiles.ts";
import { hostNamedIn, profileNamedIn, type RemoteTarget } from "../../client/target.ts";
import { askForKey } from "../shared/key-dialogue.ts";

export default command({
  details: [
    "Checks a key with its host, keeps it in the keychain or a private file, and makes that host the one that commands use. `--local` still runs a command on this machine.",
    "The host is `--base-url`, or else the profile's, or else Tangle's hosted service. The key is `--api-key`, or else is read from a hidden prompt or stdin.",
  ],
  flags: {
    profile: flag.string("name", "The name to keep the host and its key under", {
      format: { pattern: /^\w[\w.:-]{0,63}$/, expected: "1 to 64 letters, digits or ._:-" },
    }),
    noBrowser: flag.boolean("Print where to get a key, and open nothing"),
  },
  examples: [
    "tangle auth login --base-url https://tangle.example.com",
    "tangle auth login --profile work --base-url https://tangle.example.com < key.txt",
  ],
  async run({ flags, globals, signal }) {
    if (globals.local) throw usageError("--local cannot be used here", { cause: "this machine needs no login" });
    const { env } = process;
    const wanted = flags.profile ?? profileNamedIn(env);
    const known = (await listProfiles()).find(({ name, active }) => (wanted ? name === wanted : active));
    const baseUrl = hostNamedIn(globals, env) ?? known?.baseUrl ?? HOSTED_URL;
    const target: RemoteTarget = { kind: "remote", home: tangleHome(), env, baseUrl };
    const apiKey = checkKey(globals.apiKey ?? (await askForKey(target, !flags.noBrowser, signal)));
    if (!apiKey) {
      throw new TangleError("UNAUTHORIZED", "No key was given", {
        fix: `tangle auth login --base-url ${shellQuote(baseUrl)} --api-key <key>`,
      });
    }
    const name = wanted ?? (await nameProfileFor(target));
    const store = await saveProfile(target, { name, apiKey, activate: true }, signal);
    status.success(`Signed in to ${baseUrl} as profile ${name}. Commands now run there, unless you add --local`);
    const rival = await givenKey({ env }).catch(() => undefined);
    if (rival && rival.key !== apiKey) status.warn(`${rival.source} is set, and is used before the stored key`);
    return { data: { profile: name, baseUrl, store } };
  },
});
