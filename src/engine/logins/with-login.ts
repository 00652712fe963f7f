import { posix } from "node:path";
import { type Usage, usageOf } from "../../api/usage.ts";
import { TangleError } from "../../base/errors.ts";
import { holdBack, mapTexts } from "../../base/mask.ts";
import { textEvents } from "../../harnesses/events.ts";
import type { AgentEvent, TurnReader, TurnSetup } from "../../harnesses/harness.ts";
import type { Grant } from "../../harnesses/login.ts";
import type { Guest } from "../sandboxes/guest.ts";
import { explainFailure, loginCommand } from "./failures.ts";
import { type Login, readDocument } from "./find.ts";
import { awaitRenewal } from "./renewal.ts";
import { SyncedLoginFile } from "./synced-file.ts";
import { loggedUsage, usageSince } from "./usage-log.ts";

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

/** Keeps a token that the agent prints, as with `cat`, out of the turn's log and off the screen. */
export function hideTokens(login: Login | undefined, text: string): string {
  return [...(login?.secrets ?? [])].reduce((rest, token) => rest.replaceAll(token, "[login]"), text);
}

export const withoutTokens = (login: Login | undefined, message: object): object =>
  login ? mapTexts(message, (text) => hideTokens(login, text)) : message;

/** A model that repeats a token sends it in pieces, so no one line of the agent's output holds it. */
export function hidingStreamedTokens(login: Login, reader: TurnReader): TurnReader {
  let held = "";
  function release(): AgentEvent[] {
    const text = held;
    held = "";
    return textEvents(text);
  }
  function hide(event: AgentEvent): AgentEvent[] {
    if (event.type !== "text") return [...release(), event];
    const [shown, rest] = holdBack(hideTokens(login, held + event.delta), [...login.secrets]);
    held = rest;
    return textEvents(shown);
  }
  return {
    ...reader,
    read: (message) => reader.read(message).flatMap(hide),
    exited: (exitCode, stderr) => [...release(), ...(reader.exited?.(exitCode, stderr) ?? [])],
  };
}
