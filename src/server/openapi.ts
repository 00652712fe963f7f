import { toJsonSchema, toJsonSchemaDefs } from "@valibot/to-json-schema";
import * as v from "valibot";
import { Backend } from "../api/sandbox.ts";
import { VERSION } from "../base/local-engine.ts";
import { AgentProfile } from "../formats/profile/schema.ts";
import { OPERATIONS, type Operation } from "./operations.ts";

const Advice = v.optional(v.string());
const Failure = v.object({
  error: v.object({
    ...{ code: v.string(), message: v.string() },
    ...{ cause: Advice, nextStep: Advice, fix: Advice, requestId: Advice },
    details: v.optional(v.record(v.string(), v.unknown())),
  }),
});
const SHARED = { AgentProfile, Backend, Failure };

const pointerTo = (name: string): string => `#/components/schemas/${name}`;
const json = (schema: object): object => ({ "application/json": { schema } });

/** A check that is code has no JSON Schema, so the document may allow a body that the server refuses. */
const CONVERSION = {
  target: "draft-2020-12",
  typeMode: "input",
  errorMode: "ignore",
  overrideRef: ({ referenceId }: { referenceId: string }): string => pointerTo(referenceId),
} as const;

function contentOf(body: v.GenericSchema | string): object {
  if (typeof body === "string") return { [body]: {} };
  const { $schema, $defs, ...schema } = toJsonSchema(body, { ...CONVERSION, definitions: SHARED });
  return json(schema);
}

function describe(tag: string, method: string, path: string, operation: Operation): object {
  const { summary, body, query = [], headers = [], status = 200, reply, needsNoKey } = operation;
  const places = { path: path.match(/(?<=\{)\w+/g) ?? [], query, header: headers };
  const words = path.replace("/v1", "").match(/[a-z]+/gi) ?? [];
  return {
    tags: [tag],
    summary,
    operationId: method + words.map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join(""),
    security: needsNoKey && [],
    parameters: Object.entries(places).flatMap(([place, names]) =>
      names.map((name) => ({ name, in: place, required: place === "path", schema: { type: "string" } })),
    ),
    requestBody: body && { content: contentOf(body) },
    responses: {
      [status]: { description: "Success", content: reply ? contentOf(reply) : json({}) },
      default: { $ref: "#/components/responses/Failure" },
    },
  };
}

function build(): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const [tag, operations] of Object.entries(OPERATIONS)) {
    for (const [route, operation] of Object.entries(operations)) {
      const [method = "", path = ""] = route.split(" ");
      paths[path] = { ...paths[path], [method.toLowerCase()]: describe(tag, method.toLowerCase(), path, operation) };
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
