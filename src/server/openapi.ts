import { toJsonSchema, toJsonSchemaDefs } from "@valibot/to-json-schema";
import * as v from "valibot";
import { Changes } from "../api/changes.ts";
import { type Fields, type Route, splitRoute } from "../api/route.ts";
import { Run } from "../api/run.ts";
import { Backend } from "../api/sandbox.ts";
import { Failure, Usage } from "../api/schemas.ts";
import { RESOURCES } from "../api/table.ts";
import { VERSION } from "../base/local-engine.ts";
import { AgentProfile } from "../formats/profile/schema.ts";

const SHARED = { AgentProfile, Backend, Changes, Failure, Run, Usage };

const pointerTo = (name: string): string => `#/components/schemas/${name}`;
const json = (schema: object): object => ({ "application/json": { schema } });

/** A check that is code has no JSON Schema, so the document may allow a body that the server refuses. */
const CONVERSION = {
  target: "draft-2020-12",
  typeMode: "input",
  errorMode: "ignore",
  overrideRef: ({ referenceId }: { referenceId: string }): string => pointerTo(referenceId),
} as const;

function convert(source: v.GenericSchema): object {
  const { $schema, $defs, ...schema } = toJsonSchema(source, { ...CONVERSION, definitions: SHARED });
  return schema;
}

const contentOf = (body: v.GenericSchema | string): object =>
  typeof body === "string" ? { [body]: {} } : json(convert(body));

/** The schema is of one event, with its `data` read as JSON. */
function streamOf(events: Fields): object {
  const all = Object.entries({ error: Failure, ...events });
  const anyEvent = v.union(all.map(([name, data]) => v.object({ event: v.literal(name), data })));
  return { "text/event-stream": { schema: convert(anyEvent) } };
}

function parametersOf(path: string, { params, query = {}, headers = {} }: Route): object[] {
  const inPath = Object.fromEntries((path.match(/(?<=\{)\w+/g) ?? []).map((name) => [name, v.string()]));
  const places: Record<string, Fields> = { path: { ...inPath, ...params }, query, header: headers };
  return Object.entries(places).flatMap(([place, fields]) =>
    Object.entries(fields).map(([name, field]) => ({
      name,
      in: place,
      required: field.type !== "optional",
      schema: convert(field),
    })),
  );
}

function describe(tag: string, method: string, path: string, route: Route): object {
  const { summary, body, status = 200, reply, events, needsNoKey } = route;
  // Tangle's `/usage` would otherwise have the same operation id as `/v1/usage`.
  const words = (path === "/usage" ? "compute/usage" : path.replace("/v1", "")).match(/[a-z]+/gi) ?? [];
  const content = { ...(reply && contentOf(reply)), ...(events && streamOf(events)) };
  return {
    tags: [tag],
    summary,
    operationId: method + words.map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join(""),
    security: needsNoKey && [],
    parameters: parametersOf(path, route),
    requestBody: body && { content: contentOf(body) },
    responses: { [status]: { description: "Success", content }, default: { $ref: "#/components/responses/Failure" } },
  };
}

function build(): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const [tag, routes] of Object.entries<Record<string, Route>>(RESOURCES)) {
    for (const [name, route] of Object.entries(routes)) {
      if (route.localOnly) continue;
      const { method, path } = splitRoute(name);
      paths[path] = { ...paths[path], [method.toLowerCase()]: describe(tag, method.toLowerCase(), path, route) };
    }
  }
  const description = "A refusal or a fault. 429 and 503 come with Retry-After.";
  return {
    openapi: "3.1.0",
    info: { title: "tangle serve", version: VERSION },
    security: [{ key: [] }],
    paths,
    components: {
      securitySchemes: { key: { type: "http", scheme: "bearer", description: "A server's key, or a fleet token" } },
      responses: { Failure: { description, content: json({ $ref: pointerTo("Failure") }) } },
      schemas: toJsonSchemaDefs(SHARED, CONVERSION),
    },
  };
}

export const OPENAPI_DOCUMENT: string = JSON.stringify(build());
