import { TangleError } from "../../contract/errors.ts";
import type { RunRequest } from "../../contract/prompt.ts";
import { Tail } from "../../contract/tail.ts";
import type { RunningTerminal, TerminalSize } from "../../contract/terminal.ts";
import type { TurnSetup } from "../../harnesses/harness.ts";
import type { HarnessTerminal } from "../../harnesses/terminal.ts";
import type { Context } from "../engine.ts";
import type { Box } from "../sandboxes/box.ts";
import { Job } from "../sandboxes/job.ts";
import type { SandboxRecord } from "../store/store.ts";
import { type AgentHooks, withAgentSetup } from "../turns/agent-setup.ts";
import { Bill } from "../turns/bill.ts";
import { agentsIn, notInstalled } from "../turns/installed-agents.ts";
import { planTurn, type TurnPlan } from "../turns/plan.ts";
import { type OpenTerminal, openTerminal } from "./open.ts";
import { pastePrompt } from "./paste.ts";

const LOOKUP_TIMEOUT_MS = 20_000;

async function requireInstalled({ pool, caller, signal }: Context, { sandbox, seat }: TurnPlan): Promise<void> {
  const isThere = async (): Promise<boolean> =>
    (await pool.use(sandbox, caller, (box) => agentsIn(box, signal))).has(seat.harness);
  // An agent installed since the sandbox started is not among the tools it was shown.
  if ((await isThere()) || ((await pool.stopIfIdle(sandbox.id)) && (await isThere()))) return;
  throw notInstalled([seat.harness], { where: "in the sandbox" });
}

/** An interface does not announce the agent's own id for its conversation, so it is read from the agent's files. */
async function findConversation(
  box: Box,
  { conversation }: HarnessTerminal,
  env: Record<string, string>,
): Promise<string | undefined> {
  if (!conversation) return undefined;
  const output = new Tail(256 * 1024);
  await Job.shell(box, conversation.script, { env }).wait(
    (bytes, from) => void (from === "stdout" && output.add(bytes)),
    AbortSignal.timeout(LOOKUP_TIMEOUT_MS),
  );
  return conversation.id.exec(output.text())?.[1];
}

function converse(
  context: Context,
  plan: TurnPlan,
  ui: HarnessTerminal,
  terminal: OpenTerminal,
  box: Box,
): Promise<number> {
  const { execution, save } = terminal;
  const bill = new Bill(execution);
  let noteConversation = async (): Promise<void> => {};
  let firstNote: Promise<void> | undefined;
  const hooks: AgentHooks = {
    onCall() {
      bill.openCall();
      save();
    },
    onSpend(spend) {
      bill.closeCall(spend);
      save();
      // Noted early too, so that the conversation survives a crash.
      firstNote ??= noteConversation();
    },
    onWarning: terminal.warn,
    onFatal: terminal.fail,
  };

  async function run(setup: TurnSetup): Promise<number> {
    const { args, env, files, paste } = ui.launch(setup);
    noteConversation = async () => {
      const nativeId = await findConversation(box, ui, env).catch(() => undefined);
      if (nativeId) context.store.sessions.update(plan.session.id, { nativeId });
    };
    // Calls made on the agent's own login pass no meter.
    if (!setup.gateway) execution.costUsd = null;
    save();
    const exited = new AbortController();
    const running = terminal.run(box, { argv: [plan.seat.harness.executable, ...args], env, files });
    if (paste) pastePrompt(terminal.console, paste, ui.ready ?? /\S/, exited.signal);
    try {
      return await running;
    } finally {
      exited.abort();
      await firstNote;
      firstNote = noteConversation();
      await firstNote;
    }
  }

  return withAgentSetup(context, plan, box, hooks, run);
}

/** Starts an agent's own interface, set up exactly as for a headless turn. */
export async function openAgent(
  context: Context,
  sandbox: SandboxRecord,
  request: RunRequest,
  size: TerminalSize,
): Promise<RunningTerminal> {
  const plan = await planTurn(context, sandbox, request);
  const { id: harness, terminal: ui } = plan.seat.harness;
  if (!ui) throw new TangleError("UNSUPPORTED", `--interactive cannot be used with ${harness}`);
  await requireInstalled(context, plan);
  context.signal.throwIfAborted();
  context.turns.refuseIfBusy(plan.session);
  context.store.sessions.put(plan.session);
  return openTerminal(context, { sandbox, sessionId: plan.session.sessionId, harness, size }, (terminal) =>
    context.pool.use(sandbox, context.caller, (box) =>
      converse({ ...context, signal: terminal.signal }, plan, ui, terminal, box),
    ),
  );
}
