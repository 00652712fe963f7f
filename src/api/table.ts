// Every route of the API. The client imports only its type, so a command loads none of these schemas to make a call.
import { CHANGES_ROUTES } from "./changes.ts";
import type { Route } from "./route.ts";
import { RUN_ROUTES } from "./run.ts";

/** By the tag that the OpenAPI document groups them under. */
export const RESOURCES = {
  Changes: CHANGES_ROUTES,
  Runs: RUN_ROUTES,
};

type AllOf<Union> = (Union extends unknown ? (one: Union) => void : never) extends (all: infer All) => void
  ? All
  : never;
export type Api = AllOf<(typeof RESOURCES)[keyof typeof RESOURCES]>;

export const ROUTES: Record<string, Route> = Object.assign({}, ...Object.values(RESOURCES));
