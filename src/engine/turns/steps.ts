// Splits a turn into steps, with a checkpoint after each. An agent calls its model when its tools have ended, so that is
// when the guest is asked for one. The call does not wait for it.
import * as v from "valibot";
import type { TurnEvent } from "../../api/prompt.ts";
import { toolSubject } from "../../api/tool-subject.ts";
import { addCost } from "../../api/usage.ts";
import { clip } from "../../base/format.ts";
import { newId } from "../../base/ids.ts";
import { logger } from "../../base/log.ts";
import { Checkpoint } from "../../channel/capture.ts";
import { MAX_LEFT_OUT } from "../../channel/protocol.ts";
import type { Stream } from "../../channel/stream.ts";
import { receivePack } from "../../workspace/changes/store.ts";
import type { CallWatcher } from "../gateway/model-relay.ts";
import type { Spend } from "../gateway/prices.ts";
import { workspaceBaseOf } from "../sandboxes/capture.ts";
import type { Guest } from "../sandboxes/guest.ts";
import type { SandboxRecord, StepRecord } from "../store/store.ts";
import type { Turn } from "./plan.ts";

const MAX_INPUT_CHARACTERS = 500;
const MAX_TOOLS = 100;
/** How long the end of a turn waits for its last checkpoint. */
const FINISH_TIMEOUT_MS = 60_000;

export const bisectOffer = (runId: string): string =>
  `\`tangle runs bisect ${runId}\` finds the last step that passed, if any did.`;

/** Brings checkpoints from the sandbox into the store, where they no longer depend on it. */
export function fetchCheckpoints(
  guest: Guest,
  { template }: SandboxRecord,
  commits: string[],
  signal: AbortSignal,
): Promise<void> {
  const { snapshot } = template;
  const request = { op: "pack-checkpoints", base: snapshot.base, commits } as const;
  return guest.ask(request, signal, (stream) => receivePack(snapshot, stream.bytes(), async () => {}));
}

export class StepRecorder {
  private readonly stream: Stream;
  private readonly steps: StepRecord[] = [];
  /** The step whose tools are running, or have just run. */
  private current?: StepRecord;
  /** What calls that asked for no tools have spent since it began. */
  private unassigned: Spend[] = [];
  private readonly runningTools = new Set<string>();
  private answers: Promise<void> = Promise.resolve();
  private commit?: string;
  private isCheckpointDue = false;

  constructor(
    private readonly turn: Turn,
    private readonly runId: string,
    private readonly guest: Guest,
  ) {
    const { context, sandbox } = turn;
    this.stream = guest.open({
      op: "checkpoints",
      ...workspaceBaseOf(context.store.sandboxes.get(sandbox.id) ?? sandbox),
    });
    this.checkpoint();
  }

  watchCall(): CallWatcher {
    if (this.current) this.checkpoint();
    let own: StepRecord | undefined;
    return {
      onToolCall: () => {
        own ??= this.begin();
      },
      onSpend: (spend) => (own ? this.charge(own, [spend]) : void this.unassigned.push(spend)),
    };
  }

  /** Where the gateway sees no calls, the agent's own account of its tools marks the steps. */
  note({ event, data }: TurnEvent): void {
    if (event !== "message.part.updated" || data.part.type !== "tool") return;
    const { id, tool, state } = data.part;
    const isMetered = Boolean(this.turn.agent.api);
    if (state.status === "running") {
      const step = (isMetered || this.runningTools.size > 0) && this.current ? this.current : this.begin();
      this.runningTools.add(id);
      if (step.ran.length < MAX_TOOLS)
        step.ran.push({ tool, input: clip(toolSubject(state.input), MAX_INPUT_CHARACTERS) });
      // opencode reports a tool once it has ended, which can be after the step's checkpoint.
      if (step.commit) this.save(step);
    } else if (this.runningTools.delete(id) && this.runningTools.size === 0 && !isMetered) this.checkpoint();
  }

  /** Never fails: the turn's own outcome matters more. */
  async finish(): Promise<void> {
    const { sandbox, context } = this.turn;
    if (this.isCheckpointDue || this.runningTools.size > 0) this.checkpoint();
    const signal = AbortSignal.any([context.work.signal, AbortSignal.timeout(FINISH_TIMEOUT_MS)]);
    signal.addEventListener("abort", () => this.stream.close(), { signal: this.stream.signal });
    try {
      if (this.current) await this.answers;
      if (this.unassigned.length > 0) Object.assign(this.begin(), { commit: this.commit });
      if (this.current) this.save(this.current);
      const commits = new Set(this.steps.flatMap(({ commit }) => commit ?? []));
      commits.delete(sandbox.template.snapshot.base);
      if (commits.size > 0 && !this.stream.signal.aborted)
        await fetchCheckpoints(this.guest, sandbox, [...commits], signal);
    } catch (thrown) {
      logger.error(thrown);
    } finally {
      this.stream.close();
    }
  }

  private begin(): StepRecord {
    const { sandbox, check, agent } = this.turn;
    const costUsd = agent.api && !agent.login ? 0 : null;
    const blank = { ran: [], changed: [], changedCount: 0, totalTokens: 0, costUsd };
    const step: StepRecord = { id: newId("stp"), runId: this.runId, sandboxId: sandbox.id, check, ...blank };
    // Sub-agents ask for tools side by side, with no call between.
    if (this.current && this.isCheckpointDue) this.checkpoint();
    this.steps.push(step);
    this.current = step;
    this.isCheckpointDue = true;
    this.charge(step, this.unassigned.splice(0));
    return step;
  }

  private charge(step: StepRecord, spends: Spend[]): void {
    for (const { usage, costUsd } of spends) {
      step.totalTokens += usage.totalTokens;
      step.costUsd = addCost(step.costUsd, costUsd);
    }
    if (step.commit) this.save(step);
  }

  private checkpoint(): void {
    const step = this.current;
    this.isCheckpointDue = false;
    this.stream.send({}).catch(() => {});
    this.answers = this.answers.then(async () => {
      const answer = v.safeParse(Checkpoint, await this.stream.message().catch(() => ({})));
      const { commit, changed = { count: 0, names: [] }, isLate } = answer.success ? answer.output : ({} as Checkpoint);
      this.commit = commit;
      if (!step) return;
      const names = new Set([...step.changed, ...changed.names]);
      step.changedCount = Math.max(names.size, step.changedCount, changed.count);
      step.changed = [...names].sort().slice(0, MAX_LEFT_OUT);
      Object.assign(step, { commit, approximate: (isLate && step !== this.current) || undefined });
      this.save(step);
    });
    this.answers.catch(() => {});
  }

  private save(step: StepRecord): void {
    this.turn.context.store.steps.put(step);
  }
}
