// Writing model calls to the usage table, under the run or the project that they were made for.
import { existsSync } from "node:fs";
import { type Cost, type Usage, usageOf } from "../api/usage.ts";
import { repositoryTop } from "../workspace/git/top.ts";
import type { Context } from "./engine.ts";
import type { SandboxRecord } from "./store/store.ts";
import type { UsageRecord } from "./store/usage.ts";

/** The name comes from a request that was made inside a sandbox. */
const MAX_MODEL_LENGTH = 200;

export const projectAt = (folder: string): string => (existsSync(folder) && repositoryTop(folder)) || folder;

/** A server knows an uploaded folder only by its id. */
export function projectOf({ source, template }: SandboxRecord): string | undefined {
  const { sourcePath, folderId } = template.snapshot;
  if (source?.gitUrl) return source.gitUrl;
  return sourcePath ? projectAt(sourcePath) : folderId && `upload#${folderId.slice(0, 8)}`;
}

/** Records what one agent spends, from when it starts until it exits. */
export class UsageRecorder {
  private readonly owner: Pick<UsageRecord, "runId" | "childRunId" | "project" | "agent" | "model">;
  private readonly open: UsageRecord[] = [];
  /** A call that was refused. The next takes its row, so that a night of retries is one call. */
  private refused?: UsageRecord;
  private reported?: UsageRecord;

  constructor(
    private readonly context: Pick<Context, "store" | "run">,
    { agent, model, sandbox }: { agent: string; model?: string; sandbox?: SandboxRecord },
  ) {
    const { run } = context;
    const project = run?.project ?? (sandbox && projectOf(sandbox));
    const childRunId = run?.id === run?.rootId ? undefined : run?.id;
    this.owner = { runId: run?.rootId, childRunId, project, agent, model };
  }

  /** Written before the call is sent, so that a crash cannot hide it. */
  openCall(): void {
    const call = this.refused ?? this.blank();
    this.refused = undefined;
    this.save(call, { isOpen: true, costUsd: null });
    this.open.push(call);
  }

  /** Open calls are all alike, so any of them can stand for this one. */
  closeCall({ model, usage, costUsd, counted }: Cost & { model: string; counted?: boolean }): void {
    const call = this.open.pop() ?? this.blank();
    if (counted && usage.totalTokens === 0) this.refused = call;
    this.save(call, { model: model.slice(0, MAX_MODEL_LENGTH).toWellFormed(), usage, costUsd, isOpen: false });
  }

  /** The running total of an agent whose calls do not pass the gateway. It is one row, of unknown cost. */
  report(usage: Usage): void {
    this.reported ??= this.blank();
    this.save(this.reported, { usage });
  }

  private blank(): UsageRecord {
    return { ...this.owner, at: Date.now(), usage: usageOf(), costUsd: null };
  }

  private save(call: UsageRecord, fields: Partial<UsageRecord>): void {
    this.context.store.usage.save(Object.assign(call, fields));
  }
}
