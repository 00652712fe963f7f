// Serves the API's table: checks a request against its route, calls the handler, and sends what that returns.

import { Hono } from "hono/tiny";
import * as v from "valibot";
import { type ParamsOf, type Parsed, type ReplyOf, type Route, type StreamOf, splitRoute } from "../api/route.ts";
import { ROUTES } from "../api/table.ts";
import { TangleError } from "../base/errors.ts";
import { validate, validateWhole } from "../base/validate.ts";
import type { Context } from "../engine/engine.ts";
import { enforceFleetToken } from "../engine/fleets/tokens.ts";
import type { Runs } from "../runs/runs.ts";
import { type AppEnv, byteStream, type Call, type Emit, eventStream } from "./http.ts";

/** The tests set it. In use, a reply that strays from its schema is still better than none. */
const CHECKS_REPLIES = Boolean(process.env.TANGLE_CHECK_REPLIES);
const FULLY_REPORTED_LENGTH = 64 * 1024;
const NoFields = v.object({});

type Fields = Record<string, v.GenericSchema>;
type Bytes = ReadableStream<Uint8Array>;

/** A request that has passed its route's schemas. */
interface Checked<Name, Line> {
  context: Context;
  runs: Runs;
  request: Request;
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

export type Handlers<Table> = {
  [Name in keyof Table]: (checked: Checked<Name, Table[Name]>) => Answer<Table[Name]> | Promise<Answer<Table[Name]>>;
};

function readQuery({ req }: Call, schema: v.GenericSchema): unknown {
  const repeated = Object.entries(req.queries()).filter(([, values]) => values.length > 1);
  if (repeated.length === 0) return validateWhole(schema, req.query(), "VALIDATION_ERROR", "The query is not valid");
  const cause = repeated.map(([name]) => `${name}: is given more than once`).join("; ");
  throw new TangleError("VALIDATION_ERROR", "The query is not valid", { cause });
}

/** The request's JSON body, checked, with no field that the schema lacks. No body counts as `{}`. */
async function readBody(call: Call, schema: v.GenericSchema): Promise<unknown> {
  const text = await call.req.raw.text();
  let body: unknown;
  try {
    body = JSON.parse(text || "{}");
  } catch {
    throw new TangleError("VALIDATION_ERROR", "The request's body is not JSON");
  }
  // A list of every problem in a large body could be far larger than the body.
  const abortEarly = text.length > FULLY_REPORTED_LENGTH;
  return validateWhole(schema, body, "VALIDATION_ERROR", "The request is not valid", { abortEarly });
}

async function readRequest(call: Call, { params, query = {}, headers, body = NoFields }: Route): Promise<object> {
  const check = (fields: Fields, given: object): object =>
    validate(v.object(fields), given, "VALIDATION_ERROR", "The request is not valid");
  return {
    context: call.var.context,
    runs: call.var.runs,
    request: call.req.raw,
    query: readQuery(call, v.object(query)),
    params: { ...call.req.param(), ...(params && check(params, call.req.param())) },
    headers: headers && check(headers, call.req.header()),
    body: typeof body === "string" ? (call.req.raw.body ?? new Blob([]).stream()) : await readBody(call, body),
  };
}

function checkReply(schema: v.GenericSchema = v.never(), value: unknown, what: string): void {
  if (CHECKS_REPLIES) validate(schema, JSON.parse(JSON.stringify(value)), "INTERNAL", `${what} breaks its schema`);
}

function respond(call: Call, name: string, { reply, events, status }: Route, answer: unknown): Response {
  if (typeof reply === "string") return byteStream(call, reply, answer as Bytes);
  if (typeof answer !== "function") {
    checkReply(reply, answer, `The reply of ${name}`);
    return Response.json(answer, { status });
  }
  return eventStream(call, (emit) =>
    answer((event: { event: string; data: unknown }) => {
      checkReply(events?.[event.event], event.data, `The ${event.event} event of ${name}`);
      return emit(event);
    }),
  );
}

export function serveRoutes(handlers: Record<string, (checked: never) => unknown>): Hono<AppEnv> {
  const app = new Hono<AppEnv>();
  for (const [name, route] of Object.entries(ROUTES)) {
    const handler = handlers[name];
    if (!handler) continue;
    const { method, path } = splitRoute(name);
    // A `{path}` at the end takes all the rest, slashes included.
    app.on(method, path.replace(/\{path\}$/, "*").replace(/\{(\w+)\}/g, ":$1"), async (call) => {
      const need = { fleetId: call.req.param("id"), action: route.tokenAction };
      await enforceFleetToken(call.var.context, call.req.raw, need);
      if (route.localOnly && call.var.context.remote) {
        throw new TangleError("FORBIDDEN", `${route.localOnly} is not possible through a server`, {
          nextStep: "Add --local to do it on your own machine.",
        });
      }
      return respond(call, name, route, await handler((await readRequest(call, route)) as never));
    });
  }
  return app;
}
