// The stored shapes of runs and their results.
import type { RunResult, RunStatus } from "../../api/run.ts";
import type { WireError } from "../../base/errors.ts";
import type { SandboxFields, TemplatePlan } from "./templates.ts";

export interface RunRecord<Spec = unknown, State = unknown> {
  id: string;
  kind: string;
  /** The run that started it, and that it goes with. */
  parentId?: string;
  key?: string;
  name?: string;
  project?: string;
  task: string;
  spec: Spec;
  /** The little that its kind must know without reading its log. */
  state?: State;
  /** What its sandboxes start from. The source is copied once, so a resumed run sees the same files. */
  template?: TemplatePlan;
  sandboxFields?: SandboxFields;
  /** While it is `running`, the engine that wrote this holds its lease. */
  status: RunStatus;
  waitingFor?: string;
  error?: WireError;
  /** A run that is neither detached nor keyed stops when its client goes away. */
  detached: boolean;
  /** It stopped only because its engine did, so it goes on as soon as somebody brings its keys. */
  resumesItself?: boolean;
  /** The names of the variables and secrets that it was given. Their values are never stored. */
  keyNames: string[];
  secretNames: string[];
  /** The last result that was applied to a working tree. */
  applied?: string;
  createdAt: string;
  endedAt?: string;
}

export interface RunResultRecord extends RunResult {
  /** `<runId>/<name>`. */
  id: string;
  runId: string;
  /** The commit that its changes lead to. */
  commitId?: string;
}
