// What a route does not read, it refuses. Its line in `OPERATIONS` says what it reads, so no handler can forget.
import type { MiddlewareHandler } from "hono";
import { matchedRoutes } from "hono/route";
import * as v from "valibot";
import { TangleError } from "../base/errors.ts";
import { type Routes, readBody } from "./http.ts";
import { OPERATIONS } from "./operations.ts";

const BY_ROUTE = new Map(Object.values(OPERATIONS).flatMap((operations) => Object.entries(operations)));
/** Tangle's parameters, with the values that ask for what we do anyway. */
const ALWAYS_SO: Record<string, string[]> = {
  "GET /v1/sandboxes": ["scope=personal", "scope=all"],
  "DELETE /v1/sandboxes/{id}": ["wait=true", "cascade=false"],
  "POST /v1/sandboxes/{id}/stop": ["wait=true"],
};
const NoFields = v.object({});

/** As `OPERATIONS` writes it, such as `GET /v1/fleets/{id}`. */
export const routeName = ({ method, path }: { method: string; path: string }): string =>
  `${method} ${path.replace(/:(\w+)(\{.*?\})?/g, "{$1}").replace(/\*$/, "{path}")}`;

function queryProblems(given: Record<string, string[]>, route: string): string[] {
  const query = BY_ROUTE.get(route)?.query ?? [];
  const alwaysSo = ALWAYS_SO[route] ?? [];
  return Object.entries(given).flatMap(([name, values]) => {
    if (values.length > 1) return `${name}: is given more than once`;
    if (query.includes(name) || alwaysSo.includes(`${name}=${values[0]}`)) return [];
    const accepted = alwaysSo.filter((pair) => pair.startsWith(`${name}=`));
    return accepted.length > 0
      ? `${name}: only ${accepted.join(" or ")} is supported`
      : `${name}: is not a known field`;
  });
}

export const refuseUnknownFields: MiddlewareHandler<Routes> = async (call, next) => {
  const route = matchedRoutes(call).find(({ method }) => method !== "ALL");
  if (!route) return next();
  const operation = BY_ROUTE.get(routeName(route));
  const problems = queryProblems(call.req.queries(), routeName(route));
  if (problems.length > 0)
    throw new TangleError("VALIDATION_ERROR", "The query is not valid", { cause: problems.join("; ") });
  if (operation && !operation.body && call.req.raw.body) await readBody(call, NoFields);
  return next();
};
