import type { Group } from "./benchmark.ts";
import { agent } from "./groups/agent.ts";
import { apply } from "./groups/apply.ts";
import { batch } from "./groups/batch.ts";
import { bodies } from "./groups/bodies.ts";
import { check } from "./groups/check.ts";
import { dashboard } from "./groups/dashboard.ts";
import { docker } from "./groups/docker.ts";
import { fleet } from "./groups/fleet.ts";
import { graph } from "./groups/graph.ts";
import { growth } from "./groups/growth.ts";
import { harbor } from "./groups/harbor.ts";
import { memory } from "./groups/memory.ts";
import { parsers } from "./groups/parsers.ts";
import { runs } from "./groups/runs.ts";
import { sandbox } from "./groups/sandbox.ts";
import { server } from "./groups/server.ts";
import { startup } from "./groups/startup.ts";
import { steps } from "./groups/steps.ts";
import { workspace } from "./groups/workspace.ts";

export const GROUPS: Record<string, Group> = {
  startup,
  sandbox,
  workspace,
  growth,
  steps,
  apply,
  agent,
  check,
  memory,
  runs,
  batch,
  fleet,
  graph,
  server,
  dashboard,
  bodies,
  parsers,
  docker,
  "docker-harbor": harbor,
};
