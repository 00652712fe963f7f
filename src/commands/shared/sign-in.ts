import type { Account, LoginSummary } from "../../api/backend.ts";
import { TangleError } from "../../base/errors.ts";
import { status } from "../../cli/progress.ts";
import { isTerminal, STDERR, STDOUT } from "../../cli/terminal.ts";
import { call } from "../../client/call.ts";
import type { Client } from "../../client/client.ts";

async function runOwnLogin(client: Client, body: Account, json: boolean): Promise<void> {
  const { argv, env, hint } = await call(client, "POST /v1/logins/command", { body });
  if (hint) status.info(hint);
  // What it prints is for the user, and stdout is kept for the result.
  const stdout = isTerminal(STDOUT) && !json ? "inherit" : STDERR;
  const child = Bun.spawn(argv, {
    env: { ...process.env, ...env },
    stdio: ["inherit", stdout, "inherit"],
    signal: client.signal,
  });
  const exitCode = await child.exited;
  client.signal?.throwIfAborted();
  if (exitCode !== 0)
    throw new TangleError("PROVIDER_AUTH", `${body.harness}'s login ended with exit code ${exitCode}`);
}

/** Keeps the token under that account, or with none, what the agent's own login saves. */
export async function signIn(
  client: Client,
  wanted: { harness: string; account: string },
  { token, json }: { token?: string; json: boolean },
): Promise<LoginSummary> {
  // The engine refuses an agent that it does not know.
  const account = wanted as Account;
  if (token === undefined) await runOwnLogin(client, account, json);
  return call(client, "POST /v1/logins", { body: { ...account, token } });
}
