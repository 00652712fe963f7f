// GitHub's own descriptions of its API, which every request to the stand-in has to fit.
import { join } from "node:path";
import { Validator } from "@cfworker/json-schema";
import { FORGE_PACKAGES } from "../../scripts/paths.mjs";

const modules = join(FORGE_PACKAGES, "node_modules");
const rest = await Bun.file(join(modules, "@octokit/openapi/generated/api.github.com.json")).json();
const { buildClientSchema, graphql } = await import(join(modules, "graphql/index.js"));
const schema = buildClientSchema(await Bun.file(join(modules, "@octokit/graphql-schema/schema.json")).json());

const paths = Object.keys(rest.paths).map((path) => ({
  path,
  pattern: new RegExp(`^${path.replace(/\{.+?\}/g, "[^/]+")}$`),
}));
const resolved = (part) => (part.$ref ? rest.components.parameters[part.$ref.split("/").at(-1)] : part);

/** What is wrong with a request to the REST API, if anything is. */
export function faultOf(method: string, { pathname, searchParams }: URL, body?: object) {
  const operations = paths
    .filter(({ pattern }) => pattern.test(pathname))
    .map(({ path }) => rest.paths[path][method.toLowerCase()]);
  const operation = operations.find(Boolean);
  if (!operation) return `There is no ${method} ${pathname}`;
  const schema = operation.requestBody?.content["application/json"].schema;
  const known = [...operation.parameters.map((one) => resolved(one).name), ...Object.keys(schema?.properties ?? {})];
  const unknown = [...searchParams.keys(), ...Object.keys(body ?? {})].find((name) => !known.includes(name));
  if (unknown) return `${method} ${pathname} takes no ${unknown}`;
  return schema && new Validator(schema).validate(body).errors.at(-1)?.error;
}

/** Runs a query against the real schema, so a field that it lacks is an error. */
export const runQuery = ({ query, variables }, rootValue: object) =>
  graphql({ schema, source: query, variableValues: variables, rootValue });
