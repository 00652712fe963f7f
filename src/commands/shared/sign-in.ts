import type { LoginCommand, LoginSummary } from "../../api/logins.ts";
import { TangleError } from "../../base/errors.ts";
import { status } from "../../cli/progress.ts";
import type { Client } from "../../client/client.ts";

interface Account {
  harness: string;
  account: string;
}

async function runOwnLogin(client: Client, body: Account, json: boolean): Promise<void> {
  const { argv, env, hint } = await client.json<LoginCommand>("POST", "/v1/logins/command", { body });
  if (hint) status.info(hint);
  // What it prints is for the user, and stdout is kept for the result.
  const stdout = process.stdout.isTTY && !json ? "inherit" : 2;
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
  account: Account,
  { token, json }: { token?: string; json: boolean },
): Promise<LoginSummary> {
  if (token === undefined) await runOwnLogin(client, account, json);
  return client.json("POST", "/v1/logins", { body: { ...account, token } });
}
