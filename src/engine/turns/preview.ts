import type { SelectBackend, SelectedBackend } from "../../api/prompt.ts";
import { chooseDriver } from "../../drivers/registry.ts";
import { readConfig } from "../../formats/config-file.ts";
import type { Context } from "../engine.ts";
import { withProfileChoices } from "../profiles/choose.ts";
import { checkProfileFits } from "../profiles/plan.ts";
import { expectedAgents } from "./installed-agents.ts";
import { describeAgent, selectAgent } from "./select-agent.ts";

/** Which agent and model a turn would use, or why none can, before there is a sandbox. */
export async function previewBackend(
  { home, caller }: Pick<Context, "home" | "caller">,
  { backend, runtime }: SelectBackend,
): Promise<SelectedBackend> {
  const agents = expectedAgents(chooseDriver(runtime, caller), caller);
  const agent = selectAgent(withProfileChoices(backend), { home, caller, config: await readConfig(home), agents });
  checkProfileFits(backend?.profile, agent);
  return describeAgent(agent);
}
