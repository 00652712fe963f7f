// Lends an agent the user's login for one turn, and reads what it used from the agent's own log.

import { posix } from "node:path";
import { type Usage, usageOf } from "../../api/usage.ts";
import { TangleError } from "../../base/errors.ts";
import { fieldsOf } from "../../base/fields.ts";
import { JsonLines } from "../../base/json-lines.ts";
import type { TurnSetup } from "../../harnesses/harness.ts";
import type { Grant, LoginMethod } from "../../harnesses/login.ts";
import type { Guest } from "../sandboxes/guest.ts";
import { Job } from "../sandboxes/job.ts";
import { outputOf } from "../sandboxes/output.ts";
import { explainFailure, loginCommand } from "./failures.ts";
import { type Login, readDocument } from "./find.ts";
import { awaitRenewal, SyncedLoginFile } from "./renewal.ts";

const READ_TIMEOUT_MS = 10_000;
const MAX_BYTES = 64 * 2 ** 20;

/** What a session has used so far, by the agent's own log under `folder`. Undefined when that cannot be read. */
async function loggedUsage(guest: Guest, folder: string, { usageLog }: LoginMethod): Promise<Usage | undefined> {
  if (!usageLog) return undefined;
  const script = `cat "$1"/${usageLog.glob} | grep -aF -- "$2" | head -c ${MAX_BYTES + 1}`;
  try {
    const job = new Job(guest, { argv: ["/bin/sh", "-c", script, "sh", folder, usageLog.marker] });
    const { stdout, truncated } = await outputOf(job, MAX_BYTES, READ_TIMEOUT_MS);
    return truncated ? undefined : usageLog.total(new JsonLines().feed(Buffer.from(stdout)).map(fieldsOf));
  } catch {
    return undefined;
  }
}

const usageSince = (before: Usage, after: Usage): Usage =>
  usageOf(
    Object.fromEntries(Object.entries(after).map(([name, count]) => [name, count - before[name as keyof Usage]])),
  );

export interface LoginHooks {
  onWarning(message: string, code?: string): void;
  /** The turn's whole usage, in place of what the agent's output said. */
  onUsage?(usage: Usage): void;
}

export const staysOutside = ({ token, method }: Login): boolean => Boolean(token && method.token?.baseUrl);

function notice(login: Login): string {
  const exposure = staysOutside(login)
    ? "The token stays outside the sandbox"
    : "The sandbox can read it during the turn, usage is the agent's own count";
  return `${login.harness} is using your subscription login (${login.source}). ${exposure}, and the cost is unknown`;
}

function grantOf(login: Login): Grant {
  const { token, method, vendor, source } = login;
  const grant = token && method.token ? { env: { [method.token.variable]: token } } : vendor.take(readDocument(source));
  if (grant) return grant;
  throw new TangleError("CREDENTIALS_MISSING", `${source} no longer holds a login`, { fix: loginCommand(login) });
}

/** Lets the agent use `login` while `work` runs. If the gateway adds the token, nothing enters the sandbox. */
export async function withLogin<T>(
  login: Login,
  { guest, setup, hooks, signal }: { guest: Guest; setup: TurnSetup; hooks: LoginHooks; signal: AbortSignal },
  work: (setup: TurnSetup) => Promise<T>,
): Promise<T> {
  const { method, vendor, secrets } = login;
  if (!setup.resume) hooks.onWarning(notice(login));
  const folder = posix.join(setup.sessionDir, method.sessionFolder);
  let file: SyncedLoginFile | undefined;

  async function withLoginInSandbox(): Promise<T> {
    const before = setup.resume ? await loggedUsage(guest, folder, method) : usageOf();
    using _renewal = await awaitRenewal(login, signal);
    const { document, env } = grantOf(login);
    for (const token of Object.values(env ?? {})) secrets.add(token);
    file = document && new SyncedLoginFile(guest, posix.join(folder, vendor.file), login, document);
    try {
      await file?.start();
      using _vendorHosts = guest.gateway.allowHosts(vendor.hosts);
      return await work({ ...setup, login: { name: vendor.name, env } });
    } finally {
      await file?.end();
      const after = await loggedUsage(guest, folder, method);
      if (before && after?.totalTokens) hooks.onUsage?.(usageSince(before, after));
    }
  }

  try {
    return await (setup.gateway ? work(setup) : withLoginInSandbox());
  } catch (thrown) {
    throw explainFailure(thrown, login, file?.renewedElsewhere ?? false);
  }
}
