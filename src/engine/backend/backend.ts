import type { BackendStatus, RunningSession } from "../../api/backend.ts";
import type { Backend } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import { readConfig } from "../../formats/config-file.ts";
import { allHarnesses } from "../../harnesses/registry.ts";
import type { Context, HomeContext } from "../engine.ts";
import { withProfileChoices } from "../profiles/choose.ts";
import type { SandboxRecord } from "../store/store.ts";
import { endTerminals, liveAgents } from "../terminals/index.ts";
import { versionIn } from "../turns/installed-agents.ts";
import { selectAgentIn } from "../turns/plan.ts";
import { describeAgent, type SelectedAgent } from "../turns/select-agent.ts";

function runningSessions({ store }: Pick<Context, "store">, sandboxId: string): RunningSession[] {
  const interactive = liveAgents(sandboxId).map(
    ({ sessionId, harness }) => ({ sessionId, harness, mode: "interactive" }) as const,
  );
  const headless = store.executions
    .where("status", "running")
    .filter((one) => one.sandboxId === sandboxId && !interactive.some(({ sessionId }) => sessionId === one.sessionId))
    .map(({ sessionId }): RunningSession => {
      return { sessionId, harness: store.sessions.get(`${sandboxId}/${sessionId}`)?.harness, mode: "headless" };
    });
  return [...headless, ...interactive];
}

async function defaultAgent(context: HomeContext, sandbox: SandboxRecord): Promise<SelectedAgent> {
  return selectAgentIn(context, sandbox, withProfileChoices(sandbox.backend), await readConfig(context.home));
}

export async function backendStatus(context: HomeContext, sandbox: SandboxRecord): Promise<BackendStatus> {
  let error: string | undefined;
  const note = (thrown: unknown): undefined => {
    error ??= TangleError.from(thrown).summary;
  };
  const agent = await defaultAgent(context, sandbox).then(describeAgent, note);
  // If no agent could be selected, as when a key is missing, still show the one that was asked for.
  const asked = withProfileChoices(sandbox.backend);
  const { provider, model } = agent ?? asked.model ?? {};
  const type = agent?.harness ?? asked.type;
  const harness = allHarnesses(await readConfig(context.home)).find(({ id }) => id === type);
  const version =
    harness &&
    (await context.pool.use(sandbox, context.caller, (guest) =>
      versionIn(guest, harness.executable, harness.install).catch(note),
    ));
  const sessions = runningSessions(context, sandbox.id);
  const status = sessions.length > 0 ? "running" : error ? "unavailable" : "idle";
  return { status, type, version, provider, model, profile: sandbox.backend?.profile?.name, sessions, error };
}

/** Refuses a model that the sandbox's agent cannot use. A key or an agent that is missing may yet be supplied. */
export async function configureBackend(
  context: HomeContext,
  sandbox: SandboxRecord,
  model: Backend["model"],
): Promise<void> {
  const backend = { ...sandbox.backend, model };
  await defaultAgent(context, { ...sandbox, backend }).catch((thrown) => {
    if (!["CREDENTIALS_MISSING", "HARNESS_UNAVAILABLE"].includes(TangleError.from(thrown).code)) throw thrown;
  });
  context.store.sandboxes.update(sandbox.id, { backend });
}

/** Agents run only for the length of a turn or a terminal, so there is nothing to start again. Returns how many ended. */
export async function restartBackend({ turns }: Pick<Context, "turns">, { id }: SandboxRecord): Promise<number> {
  const cause = "the backend was restarted";
  const cancelled = turns.cancel(id, cause);
  const ended = liveAgents(id).map(({ sessionId }) => endTerminals(id, cause, sessionId));
  const counts = await Promise.all([cancelled, ...ended]);
  return counts.reduce((sum, count) => sum + count);
}
