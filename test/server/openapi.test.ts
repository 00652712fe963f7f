import { expect, test } from "bun:test";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/ajv";
import { OPENAPI_DOCUMENT } from "../../src/server/openapi.ts";
import { LOCAL_ONLY, ROUTES } from "./routes.ts";

const document = JSON.parse(OPENAPI_DOCUMENT);
const operations = Object.entries<object>(document.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, operation]) => ({ route: `${method.toUpperCase()} ${path}`, ...operation })),
);

test("the document lists exactly the routes that a server has", () => {
  const served = ["GET /health", "GET /openapi.json", ...ROUTES.filter((route) => !LOCAL_ONLY.includes(route))];
  const advice = "Each route needs one line in src/server/operations.ts";
  expect(operations.map(({ route }) => route).sort(), advice).toEqual(served.sort());
  expect(new Set(operations.map(({ operationId }) => operationId)).size).toBe(operations.length);
});

test("its bodies are JSON Schemas that tell good requests from bad", () => {
  const validator = new AjvJsonSchemaValidator();
  function checkerOf(schema: object) {
    const check = validator.getValidator({ ...schema, components: document.components });
    return (body: unknown) => check(body).valid;
  }
  const checkers = Object.fromEntries(
    operations.flatMap(({ route, requestBody }) => {
      const schema = requestBody?.content["application/json"]?.schema;
      return schema ? [[route, checkerOf(schema)]] : [];
    }),
  );
  const create = checkers["POST /v1/sandboxes"];
  expect(create({ name: "box", backend: { type: "codex", profile: { name: "careful" } } })).toBe(true);
  expect(create({ name: "two words" })).toBe(false);
  expect(create({ backend: { type: "no-such-agent" } })).toBe(false);
  for (const [route, accepts] of Object.entries(checkers)) expect(accepts("text"), route).toBe(false);
});
