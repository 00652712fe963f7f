// The agents of `fleet run`: what each one runs, and which machine it goes on.
import type { AgentBackend, FleetRunSpec } from "../../../api/fleet-run.ts";
import { TangleError } from "../../../base/errors.ts";
import type { HarnessId, RuntimeId } from "../../../base/names.ts";
import { validate } from "../../../base/validate.ts";
import type { Client } from "../../../client/client.ts";
import { loadProfile } from "../../../client/profile/load.ts";
import { checkAssembled, inlineRefs, type Resolving } from "../../../client/profile/resolve.ts";
import { savedProfilePath } from "../../../client/profile/saved-profiles.ts";
import { selectBackend } from "../../../client/prompt.ts";
import { checkProfile } from "../../../formats/profile/check.ts";
import type { AgentProfile } from "../../../formats/profile/schema.ts";
import { type AgentSpec, agentIdOf, SavedProfileRef } from "./files.ts";

export interface Agent {
  agentId: string;
  task: string;
  /** The same object for all agents whose backends are equal. */
  backend: AgentBackend;
  dedicated: boolean;
}

const IDLE_MB = 180;
/** A harness with no figure gets a sandbox to itself. */
const AGENT_MB: Partial<Record<HarnessId, number>> = { opencode: 570, codex: 256 };
/** What to pack by when sandboxes have no memory limit. It limits nothing. */
const NOMINAL_MB = 4096;

/** Two agents of one harness would overwrite each other's profile files. */
const canShare = (left: Agent, right: Agent): boolean =>
  !left.dedicated &&
  !right.dedicated &&
  (left.backend.type !== right.backend.type || Bun.deepEquals(left.backend.profile, right.backend.profile));

/** Puts each agent on the first machine that it fits. A number is how many may share one. */
export function placeAgents(
  agents: Agent[],
  placement: "auto" | "dedicated" | number,
  memoryMB: number = NOMINAL_MB,
): Pick<FleetRunSpec, "tasks" | "backends" | "machines"> {
  const fits = (group: Agent[]): boolean => {
    if (placement !== "auto") return placement !== "dedicated" && group.length <= placement;
    return group.reduce((sum, { backend }) => sum + (AGENT_MB[backend.type] ?? memoryMB), IDLE_MB) <= memoryMB;
  };
  const groups: Agent[][] = [];
  for (const agent of agents) {
    const home = groups.find((group) => fits([...group, agent]) && group.every((other) => canShare(agent, other)));
    if (home) home.push(agent);
    else groups.push([agent]);
  }
  const tasks = [...new Set(agents.map(({ task }) => task))];
  const backends = [...new Set(agents.map(({ backend }) => backend))];
  const machines = groups.map((group) =>
    group.map(({ agentId, task, backend }) => ({
      agentId,
      task: tasks.indexOf(task),
      backend: backends.indexOf(backend),
    })),
  );
  return { tasks, backends, machines };
}

export interface AgentDefaults {
  /** What errors call the list. */
  origin: string;
  prompt?: string;
  /** These two override each agent's own. */
  harness?: HarnessId;
  model?: string;
  runtime?: RuntimeId;
}

async function profileOf(written: object, place: string, resolving: Resolving): Promise<AgentProfile> {
  if (!("profileId" in written)) return checkAssembled(await inlineRefs(checkProfile(written, place), resolving));
  const { profileId, revision } = validate(SavedProfileRef, written, "FILE_INVALID", `${place} is not valid`);
  const path = savedProfilePath(profileId, revision);
  if (path) return loadProfile(path, resolving.signal);
  throw new TangleError("FILE_INVALID", `${place} names a profile that is not saved`, {
    cause: revision ? `there is no revision ${revision} of ${profileId}` : `there is no ${profileId}`,
    fix: `tangle agent profile save <file> --id ${profileId}`,
  });
}

/** Decides each agent's task, profile and harness, so that no machine is made for one that cannot run. */
export async function resolveAgents(
  client: Client,
  specs: AgentSpec[],
  { origin, prompt, runtime, ...forced }: AgentDefaults,
  resolving: Resolving,
): Promise<Agent[]> {
  const agents: Agent[] = [];
  const backends = new Map<string, AgentBackend>();
  for (const [index, spec] of specs.entries()) {
    const task = spec.task ?? prompt;
    if (task === undefined) {
      throw new TangleError("FILE_INVALID", `${origin}: ${index}.task is missing`, {
        nextStep: "Give that agent a task, or give a prompt for those that have none.",
      });
    }
    const profile = spec.profile && (await profileOf(spec.profile, `${origin}: ${index}.profile`, resolving));
    const model = forced.model ?? spec.model;
    const asked = { type: forced.harness ?? spec.harness, model: model ? { model } : undefined, profile };
    const key = JSON.stringify(asked);
    const backend = backends.get(key) ?? {
      ...asked,
      type: (await selectBackend(client, { backend: asked, runtime })).harness,
    };
    backends.set(key, backend);
    agents.push({ agentId: agentIdOf(spec, index), task, backend, dedicated: spec.placement === "dedicated" });
  }
  return agents;
}
