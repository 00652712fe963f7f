// What a prompt's run keeps on its record, and how it finds its execution again.
import type { PromptEvent, PromptInput, PromptSpec, TurnRequest } from "../../api/prompt.ts";
import type { Store } from "../../engine/store/store.ts";

/** A conversation on its way into a new sandbox, which has the user's files as they are now. */
export interface Carry {
  /** The sandbox that it leaves, and its work there. */
  from: string;
  changesId: string;
  /** That work, merged with the user's. */
  commit: string;
  /** The result that the user had applied, and that is therefore part of the new sandbox's source. */
  applied?: string;
  /** What the user changed meanwhile, and the files in which that conflicts. */
  edited: string[];
  conflicts: string[];
  /** Stands in for the agent's own history, where that names a workspace at another path. */
  recap?: string;
}

export interface Prompt {
  spec: PromptSpec;
  /** Images are too large for the record, so they come this way once, and are kept in the run's folder. */
  input?: PromptInput & Pick<TurnRequest, "images">;
  /** `timeoutMs` is the last that it was resumed with. With attempts, the sandbox is the best one's. */
  state: { sandboxId?: string; timeoutMs?: number; carry?: Carry };
  event: PromptEvent;
}

export const executionIdOf = (runId: string): string => runId.replace(/^run/, "exe");

/** Only an interrupted execution runs again. It keeps its conversation and budget, and skips an agent that has answered. */
export function reopenIfFailed({ executions }: Store, id: string): void {
  if (executions.get(id)?.status === "failed") executions.update(id, { status: "interrupted" });
}
