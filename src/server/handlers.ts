// Answers one route of the API's table: checks a request against its route, calls the handler, and sends what that returns.

import type { HonoRequest } from "hono";
import * as v from "valibot";
import type { LISTENER_ROUTES } from "../api/engine.ts";
import type { Fields, ParamsOf, Parsed, ReplyOf, Route, StreamOf } from "../api/route.ts";
import type { RESOURCES } from "../api/table.ts";
import { TangleError } from "../base/errors.ts";
import { tryRead } from "../base/try-read.ts";
import { validate, validateWhole } from "../base/validate.ts";
import type { Context } from "../engine/engine.ts";
import { enforceFleetToken } from "../engine/fleets/tokens.ts";
import { findSandbox } from "../engine/sandboxes/records.ts";
import type { SandboxRecord } from "../engine/store/store.ts";
import type { Runs } from "../runs/runs.ts";
import { byteStream, type Emit, eventStream } from "./http.ts";
import { answerShared, checkRole, visitors } from "./team/visitors.ts";

/** The tests set it. In use, a reply that strays from its schema is still better than none. */
const CHECKS_REPLIES = Boolean(process.env.TANGLE_CHECK_REPLIES);
const FULLY_REPORTED_LENGTH = 64 * 1024;

type Bytes = ReadableStream<Uint8Array>;

interface Call {
  context: Context;
  runs: Runs;
  request: HonoRequest;
}

/** A request that has passed its route's schemas. */
interface Checked<Name, Line> extends Call {
  /** The one that the path names. */
  sandbox: Name extends `${string} /v1/sandboxes/{id}${string}` ? SandboxRecord : unknown;
  params: ParamsOf<Name>;
  query: Line extends { query: infer Query extends Fields } ? Parsed<Query> : unknown;
  headers: Line extends { headers: infer Headers extends Fields } ? Parsed<Headers> : unknown;
  body: Line extends { body: infer Body } ? (Body extends v.GenericSchema ? v.InferOutput<Body> : Bytes) : unknown;
}

/** For events it is a function that sends them, so what the handler itself throws is still an HTTP error. */
type Answer<Line> =
  | ReplyOf<Line>
  | (Line extends { reply: string } ? Bytes : never)
  | (Line extends { events: object } ? (emit: Emit<StreamOf<Line>>) => Promise<void> : never);

type HandlersOf<Table> = {
  [Name in keyof Table]: (checked: Checked<Name, Table[Name]>) => Answer<Table[Name]> | Promise<Answer<Table[Name]>>;
};

export type AnyHandler = (checked: never) => unknown;

/** A handler for each route of a resource, except those that the listening process answers itself. */
export type Handlers<Resource extends keyof typeof RESOURCES> = HandlersOf<
  Omit<(typeof RESOURCES)[Resource], keyof typeof LISTENER_ROUTES>
>;

function readQuery(request: HonoRequest, schema: v.GenericSchema): unknown {
  const repeated = Object.entries(request.queries()).filter(([, values]) => values.length > 1);
  if (repeated.length === 0)
    return validateWhole(schema, request.query(), "VALIDATION_ERROR", "The query is not valid");
  const cause = repeated.map(([name]) => `${name}: is given more than once`).join("; ");
  throw new TangleError("VALIDATION_ERROR", "The query is not valid", { cause });
}

/** The request's JSON body, checked, with no field that the schema lacks. No body counts as `{}`. */
async function readBody(request: HonoRequest, schema: v.GenericSchema): Promise<unknown> {
  const text = await request.raw.text();
  const body = tryRead(() => JSON.parse(text || "{}"));
  if (body === undefined) throw new TangleError("VALIDATION_ERROR", "The request's body is not JSON");
  // A list of every problem in a large body could be far larger than the body.
  const abortEarly = text.length > FULLY_REPORTED_LENGTH;
  return validateWhole(schema, body, "VALIDATION_ERROR", "The request is not valid", { abortEarly });
}

async function readRequest(request: HonoRequest, route: Route): Promise<object> {
  const { params, query = {}, headers, body = v.object({}) } = route;
  const check = (fields: Fields, given: object): object =>
    validate(v.object(fields), given, "VALIDATION_ERROR", "The request is not valid");
  const inPath: object = request.param();
  return {
    query: readQuery(request, v.object(query)),
    params: { ...inPath, ...(params && check(params, inPath)) },
    headers: headers && check(headers, request.header()),
    body: typeof body === "string" ? (request.raw.body ?? new Blob([]).stream()) : await readBody(request, body),
  };
}

function checkReply(schema: v.GenericSchema = v.never(), value: unknown, what: string): void {
  if (CHECKS_REPLIES) validate(schema, JSON.parse(JSON.stringify(value)), "INTERNAL", `${what} breaks its schema`);
}

function respond(context: Context, name: string, { reply, events, status }: Route, answer: unknown): Response {
  if (typeof reply === "string") return byteStream(context, reply, answer as Bytes);
  if (typeof answer !== "function") {
    checkReply(reply, answer, `The reply of ${name}`);
    return Response.json(answer, { status });
  }
  return eventStream(context, (emit) =>
    answer((event: { event: string; data: unknown }) => {
      checkReply(events?.[event.event], event.data, `The ${event.event} event of ${name}`);
      return emit(event);
    }),
  );
}

export async function answerRoute(name: string, route: Route, handler: AnyHandler, call: Call): Promise<Response> {
  const { request } = call;
  const context = { ...call.context, visitor: visitors.get(request.raw) };
  const { id = "" }: { id?: string } = request.param();
  await enforceFleetToken(context, request.raw, { fleetId: id || undefined, action: route.tokenAction });
  if (route.localOnly && context.remote) {
    throw new TangleError("FORBIDDEN", `${route.localOnly} is not possible through a server`, {
      nextStep: "Add --local to do it on your own machine.",
    });
  }
  checkRole(context, name, request);
  const findNamed = (): unknown => (name.includes(" /v1/sandboxes/{id}") ? findSandbox(context, id) : undefined);
  // A missing sandbox is refused before its body is read, and may also be deleted while that takes place.
  findNamed();
  const fields = await readRequest(request, route);
  checkRole(context, name, request, fields);
  const checked = { ...call, ...fields, context, sandbox: findNamed() };
  const handle = (query?: object): unknown => handler({ ...checked, ...(query && { query }) } as never);
  return respond(context, name, route, await answerShared(context, name, fields, handle));
}
