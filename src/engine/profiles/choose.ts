// Which profile a turn has, and what that says about its agent and model.

import type { Backend } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import { asHarnessId, HARNESS_IDS, type HarnessId } from "../../base/names.ts";
import { mergeProfiles } from "../../formats/profile/merge.ts";
import type { AgentProfile } from "../../formats/profile/schema.ts";

/** Merges the first of a profile's `seats` into it. A single turn does not use the others. */
function withFirstSeat(profile: AgentProfile): AgentProfile {
  const seat = profile.seats?.[0];
  if (!seat) return profile;
  const { harness, provider, tools, permissions, reasoningEffort = profile.model?.reasoningEffort } = seat;
  return mergeProfiles(profile, {
    harness,
    tools,
    permissions,
    model: { ...profile.model, provider, default: seat.model, reasoningEffort },
  });
}

export function layerProfiles(sandbox?: AgentProfile, own?: AgentProfile): AgentProfile | undefined {
  if (!own || Bun.deepEquals(sandbox, own)) return sandbox && withFirstSeat(sandbox);
  return mergeProfiles(withFirstSeat(sandbox ?? {}), withFirstSeat(own));
}

export const withoutProvider = (model: string, provider: string | undefined): string =>
  provider && model.startsWith(`${provider}/`) ? model.slice(provider.length + 1) : model;

function harnessOf({ harness }: AgentProfile, fallback?: HarnessId): HarnessId | undefined {
  const known = asHarnessId(harness);
  if (known || !harness) return known;
  if (fallback) return fallback;
  throw new TangleError("UNSUPPORTED", `The profile asks for ${harness}, which tangle cannot drive`, {
    nextStep: `Add --harness with one of ${HARNESS_IDS.join(", ")}.`,
  });
}

function modelOf({ model }: AgentProfile): Backend["model"] {
  if (!model?.default && !model?.provider) return undefined;
  return {
    provider: model.provider || undefined,
    model: withoutProvider(model.default ?? "", model.provider) || undefined,
  };
}

/** Takes the harness and model from the profile where none is given. `fallback` replaces a harness that we lack. */
export function withProfileChoices(backend: Backend = {}, fallback?: HarnessId): Backend {
  const profile = withFirstSeat(backend.profile ?? {});
  return { ...backend, type: backend.type ?? harnessOf(profile, fallback), model: backend.model ?? modelOf(profile) };
}
