import type { TurnRequest } from "../../api/prompt.ts";
import type { RunningTerminal, TerminalSize } from "../../api/terminal.ts";
import { TangleError } from "../../base/errors.ts";
import type { Harness, HarnessTerminal, TurnSetup } from "../../harnesses/harness.ts";
import { Allowance } from "../budget/allowance.ts";
import type { Context, SandboxContext } from "../engine.ts";
import { Redactor } from "../profiles/redact.ts";
import { admitAgent } from "../remote/agents.ts";
import type { Guest } from "../sandboxes/guest.ts";
import { Job } from "../sandboxes/job.ts";
import { lastLines, outputOf } from "../sandboxes/output.ts";
import { startServices } from "../sandboxes/services.ts";
import type { SandboxRecord } from "../store/store.ts";
import { type AgentHooks, withAgentSetup } from "../turns/agent-setup.ts";
import { Bill } from "../turns/bill.ts";
import { agentsIn, notInstalled } from "../turns/installed-agents.ts";
import { planTurn, type TurnPlan } from "../turns/plan.ts";
import { pastePrompt, watchConversation } from "./conversation.ts";
import { type OpenTerminal, openTerminal } from "./open.ts";

const SCRIPT_OUTPUT_BYTES = 256 * 1024;
const SCRIPT_TIMEOUT_MS = 20_000;

async function requireInstalled(
  { pool, caller, signal }: SandboxContext,
  { sandbox, agent, config }: TurnPlan,
): Promise<void> {
  const isThere = async (): Promise<boolean> =>
    (await pool.use(sandbox, caller, (guest) => agentsIn(guest, config, signal))).has(agent.harness);
  // A running sandbox cannot see an agent that was installed after it started, so restart it and look again.
  if ((await isThere()) || ((await pool.stopIfIdle(sandbox.id)) && (await isThere()))) return;
  throw notInstalled([agent.harness], { where: "in the sandbox" });
}

/** It is stored, so it holds no secret that was on the screen. */
function crashed({ agent, request }: TurnPlan, guest: Guest, exitCode: number, screen: string): TangleError {
  const redactor = new Redactor({ ...guest.secrets, ...request.secrets }, agent.login?.secrets);
  const cause = lastLines(redactor.text(screen));
  return new TangleError("AGENT_FAILED", `${agent.harness.id} exited with code ${exitCode}`, { cause });
}

function interfaceOf({ id, terminal }: Harness): HarnessTerminal {
  if (terminal) return terminal;
  throw new TangleError("UNSUPPORTED", `--interactive cannot be used with ${id}`, {
    nextStep: "Leave it out, and go on with --session.",
  });
}

async function converse(context: Context, plan: TurnPlan, terminal: OpenTerminal, guest: Guest): Promise<void> {
  const { executable } = plan.agent.harness;
  const ui = interfaceOf(plan.agent.harness);
  const quota = admitAgent(context, plan);
  using allowance = quota && new Allowance(context.ledger, undefined, quota);
  const bill = new Bill(context, plan, terminal.execution);
  let onAnswer: (() => void) | undefined;
  const hooks: AgentHooks = {
    allowance,
    onCall: () => bill.openCall(),
    onSpend(spend) {
      bill.closeCall(spend);
      onAnswer?.();
    },
    onWarning: terminal.warn,
    onFatal: terminal.fail,
  };

  async function run(setup: TurnSetup): Promise<void> {
    const { args, env, files, housekeeping, paste, prepare } = ui.launch(setup);
    const runScript = async (script: string): Promise<string> =>
      (await outputOf(Job.shell(guest, script, { env }), SCRIPT_OUTPUT_BYTES, SCRIPT_TIMEOUT_MS)).stdout;
    const unstarted = await startServices(guest, plan.sandbox.template, context.signal);
    if (unstarted) terminal.warn(unstarted.summary);
    if (prepare) await runScript(prepare);
    const onFound = (nativeId: string): void => context.store.sessions.update(plan.session.id, { nativeId });
    await using conversation = watchConversation(ui, runScript, onFound);
    onAnswer = conversation.begun;
    bill.save();
    const exited = new AbortController();
    const running = terminal.run(guest, { argv: [executable, ...args], env, files, housekeeping });
    if (paste) pastePrompt(terminal.console, paste, ui.ready ?? /\S/, exited.signal);
    try {
      const exitCode = await running;
      if (exitCode !== 0) throw crashed(plan, guest, exitCode, terminal.console.screen.text());
    } finally {
      exited.abort();
    }
  }

  return await withAgentSetup(context, plan, guest, hooks, run);
}

/** Starts an agent's own interface, set up exactly as for a headless turn. */
export async function openAgent(
  context: Context,
  sandbox: SandboxRecord,
  request: TurnRequest,
  size: TerminalSize,
): Promise<RunningTerminal> {
  const plan = await planTurn(context, sandbox, { ...request, verify: null });
  const harness = plan.agent.harness.id;
  interfaceOf(plan.agent.harness);
  await requireInstalled(context, plan);
  context.signal.throwIfAborted();
  context.turns.refuseIfBusy(plan.session);
  context.store.sessions.put(plan.session);
  return openTerminal(context, { sandbox, sessionId: plan.session.sessionId, harness, size }, (terminal) =>
    context.pool.use(sandbox, context.caller, (guest) =>
      converse({ ...context, signal: terminal.signal }, plan, terminal, guest),
    ),
  );
}
