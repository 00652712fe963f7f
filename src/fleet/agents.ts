import type { Backend } from "../api/sandbox.ts";
import { TangleError } from "../base/errors.ts";
import type { HarnessId, RuntimeId } from "../base/names.ts";
import { validate } from "../base/validate.ts";
import type { Client } from "../client/client.ts";
import { loadProfile } from "../client/profile/load.ts";
import { checkAssembled, inlineRefs, type Resolving } from "../client/profile/resolve.ts";
import { selectBackend } from "../client/prompt.ts";
import { type AgentSpec, agentIdOf, SavedProfileRef } from "../commands/fleet/shared/files.ts";
import { checkProfile } from "../formats/profile/check.ts";
import type { AgentProfile } from "../formats/profile/schema.ts";
import type { Agent } from "./placement.ts";
import { savedProfilePath } from "./saved-profiles.ts";

export interface AgentDefaults {
  /** What errors call the list. */
  origin: string;
  prompt?: string;
  /** These two override each agent's own. */
  harness?: HarnessId;
  model?: string;
  runtime?: RuntimeId;
}

export const backendOf = ({ harness, model, profile }: Partial<Agent>): Backend => ({
  type: harness,
  model: model ? { model } : undefined,
  profile,
});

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

/** Settles each agent's task, profile and harness, so that no machine is made for one that cannot run. */
export async function resolveAgents(
  client: Client,
  specs: AgentSpec[],
  { origin, prompt, runtime, ...forced }: AgentDefaults,
  resolving: Resolving,
): Promise<Agent[]> {
  const agents: Agent[] = [];
  const harnessByBackend = new Map<string, HarnessId>();
  for (const [index, spec] of specs.entries()) {
    const task = spec.task ?? prompt;
    if (task === undefined) {
      throw new TangleError("FILE_INVALID", `${origin}: ${index}.task is missing`, {
        nextStep: "Give that agent a task, or give a prompt for those that have none.",
      });
    }
    const profile = spec.profile && (await profileOf(spec.profile, `${origin}: ${index}.profile`, resolving));
    const model = forced.model ?? spec.model;
    const backend = backendOf({ harness: forced.harness ?? spec.harness, model, profile });
    const key = JSON.stringify(backend);
    const harness = harnessByBackend.get(key) ?? (await selectBackend(client, { backend, runtime })).harness;
    harnessByBackend.set(key, harness);
    const dedicated = spec.placement === "dedicated";
    agents.push({ agentId: agentIdOf(spec, index), task, harness, model, profile, dedicated });
  }
  return agents;
}
