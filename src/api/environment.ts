import * as v from "valibot";
import { RUNTIME_IDS } from "../base/names.ts";
import { Text } from "../base/validate.ts";
import type { Routes } from "./route.ts";
import { PROGRESS_EVENTS } from "./schemas.ts";

export const DEFAULT_ENVIRONMENT = "universal";

const Environment = v.object({
  /** What `--environment` takes. */
  name: v.string(),
  image: v.string(),
  default: v.boolean(),
  /** False until the default image has been built. */
  ready: v.boolean(),
  sizeBytes: v.optional(v.number()),
  runtimes: v.array(v.picklist(RUNTIME_IDS)),
});
export type Environment = v.InferOutput<typeof Environment>;

export const ENVIRONMENT_ROUTES = {
  "GET /v1/environments": {
    summary: "List the images on offer",
    reply: v.object({ environments: v.array(Environment) }),
  },
  "POST /v1/environments/build": {
    summary: "Build the default image",
    localOnly: "Building an image",
    body: v.object({ base: v.optional(Text) }),
    events: { ...PROGRESS_EVENTS, environment: Environment },
  },
} satisfies Routes;
