import type { RunKinds } from "./kind.ts";

export const RUN_KINDS: RunKinds = {
  prompt: () => import("./prompt/index.ts"),
  batch: () => import("./batch/index.ts"),
  fleet: () => import("./fleet/index.ts"),
  supervise: () => import("./supervise/index.ts"),
  graph: () => import("./graph/index.ts"),
  measurement: () => import("./measurement/index.ts"),
};
