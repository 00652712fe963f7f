import type { Group } from "./benchmark.ts";
import { agent } from "./groups/agent.ts";
import { apply } from "./groups/apply.ts";
import { batch } from "./groups/batch.ts";
import { bodies } from "./groups/bodies.ts";
import { check } from "./groups/check.ts";
import { docker } from "./groups/docker.ts";
import { fleet } from "./groups/fleet.ts";
import { graph } from "./groups/graph.ts";
import { memory } from "./groups/memory.ts";
import { parsers } from "./groups/parsers.ts";
import { sandbox } from "./groups/sandbox.ts";
import { server } from "./groups/server.ts";
import { startup } from "./groups/startup.ts";

export const GROUPS: Record<string, Group> = {
  startup,
  sandbox,
  apply,
  agent,
  check,
  memory,
  batch,
  fleet,
  graph,
  server,
  bodies,
  parsers,
  docker,
};
