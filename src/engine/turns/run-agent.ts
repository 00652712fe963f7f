// The agent's process: its harness gives the command line and reads the output, which goes to the transcript.
import { TangleError } from "../../base/errors.ts";
import { JsonLines } from "../../base/json-lines.ts";
import { Tail } from "../../base/tail.ts";
import { questionIn } from "../../harnesses/events.ts";
import type { AgentEvent, TurnSetup } from "../../harnesses/harness.ts";
import { inSeconds, withDeadline } from "../deadline.ts";
import type { ModelRelay } from "../gateway/model-relay.ts";
import { refuseLimitNotice } from "../logins/failures.ts";
import type { Redactor } from "../profiles/redact.ts";
import type { Guest } from "../sandboxes/guest.ts";
import { Job } from "../sandboxes/job.ts";
import { notInstalled } from "./installed-agents.ts";
import type { SelectedAgent } from "./select-agent.ts";
import type { Transcript } from "./transcript.ts";

/** How long an agent that has given its verdict may take to exit. */
const EXIT_GRACE_MS = 2000;
/** A provider that is silent for this long, or for half of the turn's time, is to blame for a timeout. */
const PROVIDER_STALL_MS = 5 * 60_000;
const KILLED_EXIT_CODE = 137;

export interface AgentRun {
  guest: Guest;
  agent: SelectedAgent;
  relay: ModelRelay;
  setup: TurnSetup;
  hasProfile: boolean;
  /** The caller ends what it leaves running, and so can say what that was. */
  leavesProcesses?: boolean;
  timeoutMs: number;
  transcript: Transcript;
  redactor: Redactor;
  signal: AbortSignal;
  onNativeSession(id: string): void;
}

function timedOut({ agent, relay, transcript, timeoutMs }: AgentRun, silentMs: number): TangleError {
  if (relay.delayedBy) return relay.delayedBy;
  const tool = transcript.runningTool;
  // Agents pause between tries at a call that failed.
  if (relay.lastFailure && !relay.waitingForModel && !tool) return relay.lastFailure;
  const providerStalled = relay.providerSilentMs > Math.min(timeoutMs / 2, PROVIDER_STALL_MS);
  // On a login the gateway cannot tell a model call from a stall.
  const idle = agent.api ? "stalled" : "waiting for the model, or stalled";
  const waiting = relay.waitingForModel ? "waiting for the model" : tool ? `in its ${tool} tool` : idle;
  return new TangleError("TIMEOUT", `${agent.harness.id} did not finish in ${inSeconds(timeoutMs)}`, {
    cause: `it was ${waiting}, and had been silent for ${inSeconds(silentMs)}`,
    nextStep: "Its work so far is kept. Continue with --session, or allow longer with --timeout.",
    details: providerStalled ? { providerStalled } : undefined,
  });
}

/** Exit codes say little: some agents exit 0 on failure, and we kill any that linger. */
function requireFinished(
  { agent, relay, hasProfile, transcript, redactor }: AgentRun,
  exitCode: number,
  stderr: string,
): void {
  const { id } = agent.harness;
  const failed = (what: string, cause?: string): TangleError =>
    relay.lastFailure ??
    // Redacted before it is cut, since part of a secret would no longer be recognised.
    new TangleError("AGENT_FAILED", `${id} ${what}`, { cause: cause && redactor.text(cause).trim().slice(-1000) });
  if (transcript.question) {
    throw new TangleError("AWAITING_QUESTION", `${id} asked a question, and nobody is there to answer`, {
      cause: transcript.question.title,
      nextStep: "Its work so far is kept. Answer with --session, or add --interactive to talk to it.",
    });
  }
  transcript.readLog(stderr);
  const denied = [...transcript.denied].join(", ");
  if (!transcript.end) {
    const killed = exitCode === KILLED_EXIT_CODE ? "it was killed, perhaps for using too much memory" : undefined;
    throw failed(`exited with code ${exitCode} before finishing`, stderr.trim() || killed);
  }
  if (transcript.end.error !== undefined) throw failed("failed", transcript.end.error);
  if (denied && !transcript.concluded)
    throw failed("stopped without an answer", `it was denied permission to use ${denied}`);
  if (!transcript.concluded && transcript.toolCalls === 0) throw failed("stopped without an answer", stderr);
  refuseLimitNotice(agent, transcript.answer);
  // Some agents report a normal end after their last model call failed.
  if (relay.lastFailure) throw relay.lastFailure;
  if (agent.api && agent.harness.mayAnswerWithError && !relay.hasSucceeded)
    throw failed("made no model call through the gateway", transcript.answer);
  // A profile's rules are the user's own, so work that went on within them counts.
  if (denied && !(hasProfile && transcript.hasUsedTool))
    throw failed("could not do its work", `it was denied permission to use ${denied}`);
  if (denied) transcript.warn(`${id} was denied permission to use ${denied}, and finished without it`);
  if (!transcript.concluded) transcript.warn(`${id} finished without a closing message`);
}

/** Runs the agent for one turn and ends its whole process tree. Resolves only if it really finished. */
export async function runAgent(run: AgentRun): Promise<void> {
  const { guest, agent, setup, transcript } = run;
  const { harness } = agent;
  const { args, env, files, housekeeping, stdin, keepStdinOpen } = harness.launch(setup);
  const argv = [harness.executable, ...args];
  const job = new Job(guest, { argv, env, files, housekeeping, stdin: true, shell: run.leavesProcesses });

  job.write(Buffer.from(stdin));
  if (!keepStdinOpen) job.endInput();

  let lingering: Timer | undefined;
  const handle = (event: AgentEvent): void => {
    if (transcript.question) return;
    if (event.type === "session") run.onNativeSession(event.id);
    else if (event.type === "reply") job.write(Buffer.from(event.text));
    else transcript.add(event);
    const question = questionIn(event);
    if (question) {
      transcript.ask(question);
      const interruption = reader.interruption?.();
      if (interruption) job.write(Buffer.from(interruption));
      else job.kill();
    }
    if (event.type !== "end" && !question) return;
    job.endInput();
    lingering ??= setTimeout(() => job.kill(), EXIT_GRACE_MS);
  };
  const handleAll = (events: AgentEvent[]): void =>
    events.flatMap((event) => run.redactor.events(event)).forEach(handle);
  const reader = harness.reader(setup, handleAll);
  const read = (messages: object[]): void => handleAll(messages.flatMap((message) => reader.read(message)));

  const lines = new JsonLines();
  const stderr = new Tail(4000);
  let heardAt = performance.now();
  let finishedBeforeDeadline = false;
  const onOutput = (bytes: Uint8Array, from: "stdout" | "stderr"): void => {
    heardAt = performance.now();
    if (from === "stderr") stderr.add(bytes);
    else read(lines.feed(bytes));
  };
  const expired = (): TangleError => {
    finishedBeforeDeadline = transcript.end !== undefined;
    return timedOut(run, performance.now() - heardAt);
  };
  try {
    const exitCode = await withDeadline(run.signal, run.timeoutMs, expired, (signal) => job.wait(onOutput, signal));
    read(lines.flush());
    await reader.close?.();
    if (!transcript.end) handleAll(reader.exited?.(exitCode, stderr.text()) ?? []);
    requireFinished(run, exitCode, stderr.text());
  } catch (error) {
    // The agent had already finished when the time ran out, so its outcome counts.
    if (finishedBeforeDeadline) return requireFinished(run, 0, stderr.text());
    throw TangleError.from(error).code === "NOT_FOUND" ? notInstalled([harness], { where: "in the sandbox" }) : error;
  } finally {
    await reader.close?.();
    run.redactor.flush().forEach(handle);
    clearTimeout(lingering);
  }
}
