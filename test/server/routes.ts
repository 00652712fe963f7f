import { createApp } from "../../src/server/app.ts";

/** Every route that the engine's app has, such as `GET /v1/fleets/{id}`. */
export const ROUTES = createApp({} as never, {} as never, () => ({}))
  .routes.filter(({ method }) => method !== "ALL")
  .map(({ method, path }) => `${method} ${path.replace(/:(\w+)/g, "{$1}").replace(/\*$/, "{path}")}`);

/** They act on the engine's own machine, so a server refuses them. */
export const LOCAL_ONLY = ["POST /v1/logins", "POST /v1/logins/command", "POST /v1/environments/build"];
