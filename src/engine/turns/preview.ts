import type { SelectBackend, SelectedBackend } from "../../api/prompt.ts";
import { chooseDriver } from "../../drivers/registry.ts";
import { readConfig } from "../../formats/config-file.ts";
import type { Context } from "../engine.ts";
import { withProfileChoices } from "../profiles/choose.ts";
import { checkProfileFits } from "../profiles/plan.ts";
import { expectedAgents } from "./installed-agents.ts";
import { describeSeat, selectSeat } from "./select-backend.ts";

/** Which agent and model a turn would use, or why none can, before there is a sandbox. */
export async function previewBackend(
  { home, caller }: Context,
  { backend, runtime }: SelectBackend,
): Promise<SelectedBackend> {
  const agents = expectedAgents(chooseDriver(runtime, caller), caller);
  const seat = selectSeat(withProfileChoices(backend), { home, caller, config: await readConfig(home), agents });
  checkProfileFits(backend?.profile, seat);
  return describeSeat(seat);
}
