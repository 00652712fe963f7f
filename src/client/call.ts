// Calls a route by its name in the API's table, which gives the types of what goes in and what comes back.
import type * as v from "valibot";
import { errorFromBody } from "../api/error-body.ts";
import { isFleetId } from "../api/fleet-names.ts";
import { type Fields, type ParamsOf, type Parsed, type ReplyOf, type StreamOf, splitRoute } from "../api/route.ts";
import type { Api } from "../api/table.ts";
import { messageOf, TangleError } from "../base/errors.ts";
import { ACCEPT_EVENTS, readEvents } from "./events.ts";
import type { ApiRequest, Sender } from "./request.ts";

/** Numbers and switches are given as such, and not as the text that a URL has. */
type QueryOf<Line> = Line extends { query: infer Query extends Fields } ? Partial<Parsed<Query>> : never;
type BodyOf<Line> = Line extends { body: infer Body }
  ? Body extends v.GenericSchema
    ? v.InferInput<Body>
    : Uint8Array
  : never;

type Input<Name extends keyof Api> = Pick<ApiRequest, "signal" | "stream" | "headers"> & {
  query?: QueryOf<Api[Name]>;
  body?: BodyOf<Api[Name]>;
};
export type Arguments<Name extends keyof Api> = Name extends `${string}{${string}`
  ? [input: Input<Name> & { params: ParamsOf<Name> }]
  : [input?: Input<Name>];

type AnyInput = Partial<ApiRequest> & { params?: Record<string, string> };

function fillPath(path: string, params: Record<string, string>): string {
  return path.replace(/([\w-]+)\/\{(\w+)\}/g, (_, collection: string, name: string) => {
    const value = params[name] ?? "";
    // As a part of a URL, these would name another route.
    const isUnusable = collection === "fleets" ? !isFleetId(value) : /^\.{0,2}$/.test(value);
    if (!isUnusable) return `${collection}/${encodeURIComponent(value)}`;
    throw new TangleError("NOT_FOUND", `There is no ${collection.replace(/(?<=x|ch)es$|s$/, "")} "${value}"`);
  });
}

async function send(client: Sender, route: string, input: unknown, accept?: object): Promise<Response> {
  const { params = {}, headers, ...options } = (input ?? {}) as AnyInput;
  const { method, path } = splitRoute(route);
  return client.send(method, fillPath(path, params), { ...options, headers: { ...accept, ...headers } });
}

export function readJson<Reply>(response: Response): Promise<Reply> {
  return (response.json() as Promise<Reply>).catch((thrown) => {
    throw new TangleError("UNAVAILABLE", "The server's answer could not be read", { cause: messageOf(thrown) });
  });
}

/** A route's JSON reply. It is not checked, since the hosted service leaves out the fields that are ours. */
export async function call<Name extends keyof Api>(
  client: Sender,
  route: Name,
  ...[input]: Arguments<Name>
): Promise<ReplyOf<Api[Name]>> {
  return readJson(await send(client, route, input));
}

/** The events in a route's response, of which an `error` is thrown. A broken connection simply ends them. */
export async function* eventsOf<Name extends keyof Api>(response: Response): AsyncGenerator<StreamOf<Api[Name]>> {
  for await (const event of readEvents<{ event: string; data: unknown }>(response)) {
    if (event.event === "error") throw errorFromBody(event.data, { code: "INTERNAL", message: "The request failed" });
    yield event as StreamOf<Api[Name]>;
  }
}

export async function* callForEvents<Name extends keyof Api>(
  client: Sender,
  route: Name,
  ...[input]: Arguments<Name>
): AsyncGenerator<StreamOf<Api[Name]>> {
  yield* eventsOf<Name>(await send(client, route, input, ACCEPT_EVENTS));
}

/** A route's successful response, with its body unread. */
export function callRaw<Name extends keyof Api>(
  client: Sender,
  route: Name,
  ...[input]: Arguments<Name>
): Promise<Response> {
  return send(client, route, input);
}
