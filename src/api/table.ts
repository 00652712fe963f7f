// Every route of the API. The client imports only its type, so a command loads none of these schemas to make a call.

import { BACKEND_ROUTES } from "./backend.ts";
import { PLAN_ROUTES } from "./batch/plan.ts";
import { BATCH_ROUTES } from "./batch/request.ts";
import { TRAJECTORY_ROUTES } from "./batch/trajectory.ts";
import { BUDGET_ROUTES } from "./budget.ts";
import { CHANGES_ROUTES } from "./changes.ts";
import { CODE_ROUTES } from "./code.ts";
import { DOCTOR_ROUTES, LISTENER_ROUTES } from "./engine.ts";
import { ENVIRONMENT_ROUTES } from "./environment.ts";
import { EXEC_ROUTES } from "./exec.ts";
import { FILE_ROUTES } from "./files.ts";
import { FLEET_ROUTES } from "./fleet.ts";
import { GIT_ROUTES } from "./git.ts";
import { GPU_ROUTES } from "./gpu.ts";
import { HUB_ROUTES } from "./hub.ts";
import { INTELLIGENCE_ROUTES } from "./intelligence.ts";
import { NETWORK_ROUTES } from "./network.ts";
import { PERMISSION_ROUTES } from "./permissions.ts";
import { PROCESS_ROUTES } from "./process.ts";
import { TURN_ROUTES } from "./prompt.ts";
import { PRUNE_ROUTES } from "./prune.ts";
import type { Route } from "./route.ts";
import { RUN_ROUTES } from "./run.ts";
import { SANDBOX_ROUTES } from "./sandbox.ts";
import { SECRET_ROUTES } from "./secret.ts";
import { SNAPSHOT_ROUTES } from "./snapshot.ts";
import { STEP_ROUTES } from "./step.ts";
import { TERMINAL_ROUTES } from "./terminal.ts";
import { USAGE_ROUTES } from "./usage-report.ts";
import { VERIFY_ROUTES } from "./verification.ts";

/** Each is a tag of the OpenAPI document, and has its handlers in one file of server/routes. */
export const RESOURCES = {
  Server: { ...LISTENER_ROUTES, ...DOCTOR_ROUTES, ...ENVIRONMENT_ROUTES, ...PRUNE_ROUTES },
  Sandboxes: SANDBOX_ROUTES,
  Commands: { ...EXEC_ROUTES, ...CODE_ROUTES },
  Files: FILE_ROUTES,
  Processes: PROCESS_ROUTES,
  Git: GIT_ROUTES,
  Network: NETWORK_ROUTES,
  Snapshots: SNAPSHOT_ROUTES,
  Sharing: PERMISSION_ROUTES,
  Intelligence: INTELLIGENCE_ROUTES,
  GPUs: GPU_ROUTES,
  Secrets: SECRET_ROUTES,
  Agents: { ...TURN_ROUTES, ...VERIFY_ROUTES, ...BACKEND_ROUTES },
  Terminals: TERMINAL_ROUTES,
  Changes: CHANGES_ROUTES,
  Batches: { ...BATCH_ROUTES, ...PLAN_ROUTES, ...TRAJECTORY_ROUTES },
  Spending: { ...BUDGET_ROUTES, ...USAGE_ROUTES },
  Fleets: FLEET_ROUTES,
  Hub: HUB_ROUTES,
  Runs: { ...RUN_ROUTES, ...STEP_ROUTES },
};

type AllOf<Union> = (Union extends unknown ? (one: Union) => void : never) extends (all: infer All) => void
  ? All
  : never;
export type Api = AllOf<(typeof RESOURCES)[keyof typeof RESOURCES]>;

export const ROUTES: Record<string, Route> = Object.assign({}, ...Object.values(RESOURCES));
