// Lets an agent work on the user's login for one turn.

import { posix } from "node:path";
import { TangleError } from "../../base/errors.ts";
import type { TurnSetup } from "../../harnesses/harness.ts";
import type { Grant } from "../../harnesses/login.ts";
import type { Guest } from "../sandboxes/guest.ts";
import { explainFailure, loginCommand } from "./failures.ts";
import { goesInside, type InsideLogin, type Login, readDocument } from "./find.ts";
import { awaitRenewal, SyncedLoginFile } from "./inside.ts";

interface Lending {
  guest: Guest;
  setup: TurnSetup;
  onWarning(message: string): void;
  signal: AbortSignal;
}

function notice(login: Login): string {
  const exposure = goesInside(login)
    ? "The sandbox can read it during the turn, usage is the agent's own count"
    : "The token stays outside the sandbox";
  return `${login.harness} is using your subscription login (${login.source}). ${exposure}, and the cost is unknown`;
}

function grantOf(login: InsideLogin): Grant {
  const { token, method, vendor, source } = login;
  const grant = token && method.token ? { env: { [method.token.variable]: token } } : vendor.take(readDocument(source));
  if (grant) return grant;
  throw new TangleError("CREDENTIALS_MISSING", `${source} no longer holds a login`, { fix: loginCommand(login) });
}

export async function withLogin<T>(
  login: Login,
  { guest, setup, onWarning, signal }: Lending,
  work: (setup: TurnSetup) => Promise<T>,
): Promise<T> {
  if (!setup.resume) onWarning(notice(login));
  let file: SyncedLoginFile | undefined;

  async function inSandbox(login: InsideLogin): Promise<T> {
    const { vendor, secrets } = login;
    using _renewal = await awaitRenewal(login, signal);
    const { document, env } = grantOf(login);
    for (const token of Object.values(env ?? {})) secrets.add(token);
    const path = posix.join(setup.sessionDir, vendor.sessionFolder, vendor.file);
    file = document && new SyncedLoginFile(guest, path, login, document);
    try {
      await file?.start();
      using _vendorHosts = guest.gateway.allowHosts(vendor.hosts);
      return await work({ ...setup, login: { name: vendor.name, env } });
    } finally {
      await file?.end();
    }
  }

  try {
    return await (goesInside(login) ? inSandbox(login) : work(setup));
  } catch (thrown) {
    throw explainFailure(thrown, login, file?.renewedElsewhere ?? false);
  }
}
