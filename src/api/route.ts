// What a line of the API's table says, and the types that the server and the client take from it.
import type * as v from "valibot";
import type { FleetAction } from "./fleet-names.ts";

export type Method = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
type Schema = v.GenericSchema;
export type Fields = Record<string, Schema>;

export interface Route {
  summary: string;
  /** For the path's parameters that need more than to be text. */
  params?: Fields;
  query?: Fields;
  /** By their names in lower case. */
  headers?: Fields;
  /** The schema of a JSON body, or the media type of any other. */
  body?: Schema | string;
  /** The schema of a JSON reply, or the media type of any other. */
  reply?: Schema | string;
  /** Unset: 200. */
  status?: number;
  /** The data of each server-sent event, by its name. Any stream may also end with `error`. */
  events?: Fields;
  needsNoKey?: true;
  /** What a fleet token must allow. Unset: no token may call it. */
  tokenAction?: FleetAction;
  /** A team's server refuses it, with this as the name of what was asked. */
  localOnly?: string;
}

/** By method and path, such as `GET /v1/runs/{id}`. Where two paths match a request, the first is taken. */
export type Routes = Record<`${Method} /${string}`, Route>;

type ParamName<Name> = Name extends `${string}{${infer Param}}${infer Rest}` ? Param | ParamName<Rest> : never;
export type ParamsOf<Name> = Record<ParamName<Name>, string>;

/** The union of `{event, data}` for a route's `events`. */
export type EventOf<Events extends Fields> = {
  [Name in keyof Events]: { event: Name; data: v.InferOutput<Events[Name]> };
}[keyof Events];

export type Parsed<Entries extends Fields> = v.InferOutput<v.ObjectSchema<Entries, undefined>>;

export type ReplyOf<Line> = Line extends { reply: infer Reply extends Schema } ? v.InferOutput<Reply> : never;
export type StreamOf<Line> = Line extends { events: infer Events extends Fields } ? EventOf<Events> : never;

export function splitRoute(name: string): { method: Method; path: string } {
  const [method, path = ""] = name.split(" ");
  return { method: method as Method, path };
}
