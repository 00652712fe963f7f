// Getting a host's key from the user, for `auth login` and for a command that finds it missing.

import { HOSTED_URL, PLATFORM_URL } from "../../api/remote-host.ts";
import { shellQuote } from "../../base/shell.ts";
import { canAsk, secretValue } from "../../cli/ask.ts";
import { openInBrowser } from "../../cli/browser.ts";
import { holdTransient } from "../../cli/output.ts";
import { mentions } from "../../cli/parse-flags.ts";
import { status } from "../../cli/progress.ts";
import type { KeyDialogue } from "../../client/auth/dialogue.ts";
import { checkKey } from "../../client/auth/key.ts";
import { nameProfileFor, saveProfile } from "../../client/auth/profiles.ts";
import { isHosted } from "../../client/hosted/fit.ts";
import { firstBaseUrl, type RemoteTarget } from "../../client/target.ts";

/** Tangle's key page is offered only for Tangle's host, so that the user does not send a Tangle key to another. */
function keysPage({ baseUrl, env }: RemoteTarget): string | undefined {
  const named = firstBaseUrl({ TANGLE_PLATFORM_URL: env.TANGLE_PLATFORM_URL });
  const platform = named ?? (baseUrl === HOSTED_URL ? PLATFORM_URL : undefined);
  return platform && `${platform}/app/keys`;
}

async function pointToKeys(target: RemoteTarget, browser: boolean, signal: AbortSignal): Promise<void> {
  const page = keysPage(target);
  if (!(await isHosted({ target, signal }))) {
    status.info(`Whoever runs ${target.baseUrl} makes a key there with: tangle serve keys create --name <you>`);
  } else if (!page) status.info(`Get a key from whoever runs ${target.baseUrl}`);
  else if (browser && (await openInBrowser(page))) status.info(`Opened ${page}. Make a key there`);
  else status.info(`Make a key at ${page}`);
}

/** Typed unseen on a terminal, or else read from stdin. Empty if none was given. */
export async function askForKey(target: RemoteTarget, browser: boolean, signal: AbortSignal): Promise<string> {
  if (canAsk()) await pointToKeys(target, browser, signal);
  return checkKey(await secretValue(`Paste your key for ${target.baseUrl}`, signal));
}

export const dialogue: KeyDialogue = {
  warnInTheClear: (baseUrl) => status.warn(`${baseUrl} is not https, so others on the network can read your key`),

  async offerLogin(target, signal = new AbortController().signal) {
    if (!canAsk() || mentions(process.argv, "--json", "--json=true")) return false;
    using _held = holdTransient();
    status.info(`You are not signed in to ${target.baseUrl}`);
    const apiKey = await askForKey(target, true, signal);
    if (!apiKey) return false;
    const name = await nameProfileFor(target);
    // Naming a host for one command does not make it the host of every other.
    await saveProfile(target, { name, apiKey, activate: false }, signal);
    status.success(`Signed in. To work there by default: tangle auth profiles use ${shellQuote(name)}`);
    return true;
  },
};
