import type { WireError } from "../base/errors.ts";
import type { RuntimeId } from "../base/names.ts";
import type { ProgressEvent } from "./sandbox.ts";

export const DEFAULT_ENVIRONMENT = "universal";

/** GET /v1/environments gives `{environments}`. */
export interface Environment {
  /** What `--environment` takes. */
  name: string;
  image: string;
  default: boolean;
  /** False until the default image has been built. */
  ready: boolean;
  sizeBytes?: number;
  runtimes: RuntimeId[];
}

/** POST /v1/environments/build {base?} builds the default image. */
export type BuildEvent =
  ProgressEvent | { event: "environment"; data: Environment } | { event: "error"; data: { error: WireError } };
