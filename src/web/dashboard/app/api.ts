// The page's way to the API: the same typed calls as any command's, over the browser's fetch.
import { type CommandReply, LOCAL_PATHS, type LocalCommand, type PAGE_ROUTES } from "../../../api/dashboard.ts";
import { errorFromBody } from "../../../api/error-body.ts";
import type { ReplyOf, StreamOf } from "../../../api/route.ts";
import type { Api } from "../../../api/table.ts";
import { TangleError } from "../../../base/errors.ts";
import { type Arguments, call, callForEvents, callRaw, readJson } from "../../../client/call.ts";
import type { Sender } from "../../../client/request.ts";
import { createStore } from "./store.ts";

/** On a server the page starts runs itself. `tangle ui` has `agent prompt` do that. */
type PageRoute = (typeof PAGE_ROUTES)[number] | "POST /v1/runs";

/** Whether the page can reach the user's files. */
export const isLocal: boolean = document.documentElement.dataset.host === "local";
/** A server's key lasts, so it is forgotten with the tab. A token ends with its process, and serves every tab. */
const storage: Storage = isLocal ? localStorage : sessionStorage;
const KEY = "tangle.key";

export const key = createStore<string | null>(storage.getItem(KEY));
export const isOffline = createStore(false);

export function keepKey(value: string | null): void {
  if (value) storage.setItem(KEY, value);
  else storage.removeItem(KEY);
  key.set(value);
}

const unreachable = (): TangleError =>
  new TangleError("UNAVAILABLE", isLocal ? "The dashboard's process does not answer" : "The server does not answer", {
    nextStep: "This page keeps trying.",
    fix: isLocal ? "tangle ui" : undefined,
  });

function senderWith(secret: () => string | null): Sender {
  return {
    async send(method, path, { query = {}, body, headers, signal } = {}) {
      const given = Object.entries(query).flatMap(([name, value]) => (value === undefined ? [] : [[name, `${value}`]]));
      const sent = secret();
      const response = await fetch(given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path, {
        ...{ method, signal, cache: "no-store", body: body && JSON.stringify(body) },
        headers: { ...headers, authorization: `Bearer ${sent}`, ...(body && { "content-type": "application/json" }) },
      }).catch(() => undefined);
      signal?.throwIfAborted();
      isOffline.set(!response);
      if (!response) throw unreachable();
      if (response.ok) return response;
      const fallback = { code: "UNAVAILABLE", message: `The request was answered with ${response.status}` } as const;
      const error = errorFromBody(await response.json().catch(() => undefined), fallback);
      // A command's own refusal, such as `gh` wanting a login, says nothing of this page's key.
      if (error.code === "UNAUTHORIZED" && path !== LOCAL_PATHS.command && sent === key.get()) keepKey(null);
      throw error;
    },
  };
}

const sender = senderWith(key.get);

export const api = <Name extends PageRoute>(route: Name, ...input: Arguments<Name>): Promise<ReplyOf<Api[Name]>> =>
  call(sender, route, ...input);

export const events = <Name extends PageRoute>(
  route: Name,
  ...input: Arguments<Name>
): AsyncGenerator<StreamOf<Api[Name]>> => callForEvents(sender, route, ...input);

export const raw = <Name extends PageRoute>(route: Name, ...input: Arguments<Name>): Promise<Response> =>
  callRaw(sender, route, ...input);

export const runCommand = (body: LocalCommand): Promise<CommandReply> =>
  sender.send("POST", LOCAL_PATHS.command, { body }).then(readJson<CommandReply>);

export const shellFolder = (): Promise<{ folder: string }> =>
  sender.send("GET", LOCAL_PATHS.folder).then(readJson<{ folder: string }>);

/** Keeps a key once the server has taken it. */
export async function signIn(typed: string): Promise<void> {
  if (!/^[!-~]+$/.test(typed)) throw new TangleError("UNAUTHORIZED", "That is not a key");
  await call(
    senderWith(() => typed),
    "GET /v1/runs",
    { query: { limit: 0 } },
  );
  keepKey(typed);
}

/** Takes the token or the ticket that `tangle ui` put in the address, and clears it from there. */
export async function signInFromAddress(): Promise<void> {
  const [, kind, value = ""] = /^#(token|ticket)=([\w-]+)$/.exec(location.hash) ?? [];
  if (!isLocal || !kind) return;
  history.replaceState(null, "", location.pathname + location.search);
  if (kind === "token") return keepKey(value);
  await senderWith(() => value)
    .send("POST", LOCAL_PATHS.signIn)
    .then(readJson<{ token: string }>)
    // A ticket that has been used leaves this browser as it was.
    .then(
      ({ token }) => keepKey(token),
      () => {},
    );
}
