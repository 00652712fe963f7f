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
  expect(operations.map(({ route }) => route).sort()).toEqual(served.sort());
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

test("every route describes its reply, or the events that it streams", () => {
  const validator = new AjvJsonSchemaValidator();
  function accepts(route: string, type: string, value: unknown) {
    const { schema } = operations.find((one) => one.route === route).responses[200].content[type];
    return validator.getValidator({ ...schema, components: document.components })(value).valid;
  }
  expect(accepts("GET /v1/runs", "application/json", { runs: [] })).toBe(true);
  expect(accepts("GET /v1/runs", "application/json", { runs: [{ id: "run_1" }] })).toBe(false);
  const exec = "POST /v1/sandboxes/{id}/runtime/commands/stream";
  expect(accepts(exec, "text/event-stream", { event: "exit", data: { exitCode: 0 } })).toBe(true);
  expect(accepts(exec, "text/event-stream", { event: "exit", data: { base64: "" } })).toBe(false);
  for (const { route, responses } of operations) {
    const [success] = Object.values(responses);
    expect(Object.keys(success.content), route).not.toBeEmpty();
  }
});
