// The least role that each request needs in somebody else's sandbox. `visitors.ts` holds every request to it.
import type { Role } from "../../api/roles.ts";
import { splitRoute } from "../../api/route.ts";

const SANDBOX = "/v1/sandboxes/{id}";

/** In these, `S` is a sandbox's path and `R` its runtime's. The first that matches counts. */
const RULES: [RegExp, Role][] = [
  [/^GET S(\/(permissions|snapshots|gpu\/(leases|providers)))?$/, "viewer"],
  [/^GET R\/fs\/(list|stat|exists|download)\/\{path\}$/, "viewer"],
  [/^GET R\/(git\/(status|log|diff|branches)|process(\/\{\w+\}(\/logs)?)?)$/, "viewer"],
  [/^GET R\/(backend|code\/kernels|agents\/sessions)$/, "viewer"],
  [/^POST R\/(files\/(read|list|search)|search)$/, "viewer"],
  // Clients resume a stopped sandbox before they read from it.
  [/^POST S\/(changes|resume)$/, "viewer"],
  [/^DELETE S\/permissions\/\{userId\}$/, "viewer"],
  [/^GET \/v1\/changes\/\{id\}(\/(about|patch|pack))?$/, "viewer"],
  [/^\w+ \/v1\/changes\/\{id\}\/(part|applied)$/, "viewer"],
  [/^GET \/v1\/runs\/\{id\}(\/(events|steps))?$/, "viewer"],

  [/^\w+ R\/backend\/(configure|restart)$/, "admin"],
  // Whatever is under these, an editor could do from a shell anyway.
  [/^\w+ R\/(fs|files|git|process|code|commands|terminals|agents|ssh|backend\/mcp)(\/|$)/, "editor"],
  [/^POST \/v1\/(changes\/\{id\}\/verify|runs(\/\{id\}\/cancel)?)$/, "editor"],

  // A preview's link needs no key, and so outlasts the role that saw it.
  [/^\w+ R\/(preview-links|network)(\/|$)/, "admin"],
  [/^\w+ S\/(stop|egress|permissions(\/\{userId\})?|gpu\/.*)$/, "admin"],
  [/^POST S\/snapshots(\/\{\w+\}\/restore)?$/, "admin"],

  // Deleting, branching, and any route of a sandbox that no rule above has placed.
  [/^\w+ [SR](\/|$)/, "owner"],
];

/** Nothing for a route that reaches beyond one sandbox, which no role allows. */
export function leastRoleFor(route: string): Role | undefined {
  const { method, path } = splitRoute(route);
  const short = `${method} ${path.replace("{sandboxId}", "{id}").replace(`${SANDBOX}/runtime`, "R").replace(SANDBOX, "S")}`;
  return RULES.find(([pattern]) => pattern.test(short))?.[1];
}
