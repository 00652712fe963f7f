// The backends that a node may run on, best first, before anything is known about this machine.

import type { Backend } from "../../api/sandbox.ts";
import { HARNESS_IDS } from "../../base/names.ts";
import type { AgentNode, SeatSpec } from "../../formats/graph/graph.ts";
import { mergeProfiles } from "../../formats/profile/merge.ts";
import type { AgentProfile } from "../../formats/profile/schema.ts";

type ProfileSeat = NonNullable<AgentProfile["seats"]>[number];

/** The profile without its seats, and with the rules of the one in use. */
function under({ tools, permissions }: Partial<ProfileSeat> = {}, { seats, ...profile }: AgentProfile): AgentProfile {
  return mergeProfiles(profile, { tools, permissions });
}

function backendOf({ harness, model, effort }: SeatSpec, profile: AgentProfile | undefined): Backend {
  const backend = { type: harness, model: model ? { model } : undefined };
  if (!profile && !effort) return backend;
  const { harness: own = harness, model: settings, ...rest } = profile ?? {};
  // A profile's models go only with its own agent.
  const dropped = own === harness ? {} : { default: undefined, provider: undefined, small: undefined };
  const reasoningEffort = effort ?? settings?.reasoningEffort;
  return { ...backend, profile: { ...rest, model: { ...settings, ...dropped, reasoningEffort } } };
}

function ofProfileSeat(seat: ProfileSeat, profile: AgentProfile): Backend[] {
  const { provider, model, reasoningEffort: effort, selector } = seat;
  const harness = HARNESS_IDS.find((id) => id === seat.harness);
  if (!harness) return [];
  const wish = { harness, effort, model: model.startsWith(`${provider}/`) ? model : `${provider}/${model}` };
  return [{ ...backendOf(wish, under(seat, profile)), account: selector.kind === "seat" ? selector.id : undefined }];
}

/** `override`, else the node's seats, else its profile's. What they leave open, the engine detects. */
export function wishesOf({ seats, profile }: AgentNode, override: SeatSpec | undefined): Backend[] {
  const wishes = override ? [override] : (seats ?? []);
  if (wishes.length > 0) return wishes.map((wish) => backendOf(wish, profile && under(profile.seats?.[0], profile)));
  const authored = profile?.seats?.flatMap((seat) => ofProfileSeat(seat, profile)) ?? [];
  return authored.length > 0 ? authored : [{ type: HARNESS_IDS.find((id) => id === profile?.harness), profile }];
}
