// The tables, and the shapes stored in them. Users keep these across releases: add optional fields, or a migration.

import type { Database } from "bun:sqlite";
import type { Tool } from "@modelcontextprotocol/sdk/types.js";
import type { PastTurn, Topic } from "../../api/about.ts";
import type { Changes } from "../../api/changes.ts";
import type { CommandResult } from "../../api/graph/report.ts";
import type { HubApproval, HubConnection, HubPolicy } from "../../api/hub.ts";
import type { IntelligenceReport } from "../../api/intelligence.ts";
import type { Resources } from "../../api/sandbox.ts";
import type { SavedSnapshot } from "../../api/snapshot.ts";
import type { Step } from "../../api/step.ts";
import type { TerminalEnding } from "../../api/terminal.ts";
import type { Usage } from "../../api/usage.ts";
import type { VerifyRequest } from "../../api/verification.ts";
import type { WireError } from "../../base/errors.ts";
import type { HarnessId } from "../../base/names.ts";
import type { TestResult } from "../../channel/test-results.ts";
import type { AgentProfile } from "../../formats/profile/schema.ts";
import type { Limits } from "../../limits/watch.ts";
import type { Snapshot } from "../../workspace/snapshot/snapshot-types.ts";
import type { Account } from "../budget/ledger.ts";
import { Backups } from "./backup.ts";
import { checkWhole, databasePath, explainingDamage, fileIdentity, tablesOf } from "./damage.ts";
import type { FleetRecord, FleetTokenRecord } from "./fleets.ts";
import { Folders } from "./folders.ts";
import type { Reach } from "./reach.ts";
import type { BatchResultRecord, RunRecord, RunResultRecord } from "./runs.ts";
import { DROP_FIRST_FORMAT_TABLES, FIRST_FORMAT_TABLES } from "./schema.ts";
import { Table } from "./table.ts";
import type { Dependencies, SandboxFields, SandboxTemplate, StoredStorage } from "./templates.ts";
import { UsageTable } from "./usage.ts";

export interface SandboxRecord extends SandboxFields, Reach {
  id: string;
  name: string;
  createdAt: string;
  template: SandboxTemplate;
  /** Made by the engine for one set-up or check, and never listed. */
  temporary?: boolean;
  /** Made for one step of its run, and never listed. It outlasts a crash, for the run to pick up. */
  hidden?: boolean;
  idempotencyKey?: string;
  /** The run that it goes with. */
  runId?: string;
  /** The fleet that it was made for, which records it only once every machine is made. */
  fleetId?: string;
  /** How long it had run at `usedAt`. */
  ranMs?: number;
  /** When it was last known to be running. */
  usedAt?: number;
  /** The hosts that its gateway has refused, for reports. */
  refusedHosts?: string[];
  warnings?: string[];
  /** Those in force at its last start, defaults included. */
  limits?: Limits;
  /** What its files took when it last passed its disk limit. */
  overflowBytes?: number;
  /** Two snapshots, until its files, or those at `paths`, are wholly those of `to`. */
  reverting?: { from: string; to: string; paths?: string[] };
  /** The last result that was applied to a working tree. */
  applied?: string;
  /** Workspace files that profiles put there, which stay out of the diff. */
  profileFiles?: string[];
  /** The last check that a prompt gave, which later prompts keep. */
  check?: VerifyRequest;
  /** Set when its conversation began in another sandbox: the first one's id, and the turns and paths so far. */
  inherited?: {
    lineage: string;
    turns: PastTurn[];
    paths: string[];
    /** A merge left markers, which any later turn may still have. */
    hadConflicts?: boolean;
    /** The earlier result that its source had. */
    builtOn?: { sandboxId: string; runId: string; applied: string };
  };
  /** The sandbox that it was branched from. */
  parentId?: string;
  bare?: boolean;
  /** Where its snapshots are copied to. */
  storage?: StoredStorage;
  gpuLeases?: LeaseRecord[];
  /** Set when a graph's steps work in it. */
  steps?: StepProgress;
}

/** Times are in milliseconds since 1970. */
export interface LeaseRecord {
  id: string;
  accelerator: NonNullable<Resources["accelerator"]>;
  createdAt: number;
  endsAt?: number;
  idleTimeoutSeconds?: number;
  hourlyUsd: number | null;
}

/** A saved state of a sandbox. Its files are in a folder of their own, and lie on the template's layers. */
export interface SnapshotRecord extends Omit<SavedSnapshot, "snapshotId"> {
  id: string;
  sandboxName: string;
  /** One from another machine has no runtime. */
  template: Omit<SandboxTemplate, "runtime"> & Partial<Pick<SandboxTemplate, "runtime">>;
  fields: Pick<
    SandboxRecord,
    "backend" | "secretNames" | "source" | "storage" | "check" | "profileFiles" | "applied" | "inherited"
  >;
  sessions: SessionRecord[];
}

export interface StepProgress {
  /** The `sandboxKey` of the visits that share it. Absent for the sandbox that the run began with, until one does. */
  key?: string;
  /** The checkpoint that it was last set to or gave. */
  checkpoint: string;
  /** Nothing has run in it since. */
  clean: boolean;
  /** The last command that ran to its end, and the attempt that ran it. */
  command?: { id: string; result: CommandResult };
}

export interface SessionRecord {
  /** `<sandboxId>/<sessionId>`. */
  id: string;
  sandboxId: string;
  sessionId: string;
  harness: HarnessId;
  /** The agent's own id for the conversation. */
  nativeId?: string;
  provider: string;
  /** The login that --account named. */
  account?: string;
  model?: string;
  systemPrompt?: string;
  personal?: boolean;
  /** The one that its prompts gave, which goes on top of the sandbox's. */
  profile?: AgentProfile;
}

export interface ExecutionRecord {
  id: string;
  runId?: string;
  sandboxId: string;
  sessionId: string;
  /** `interrupted`: the engine died first, or its check could not finish. Sending the same execution again carries on. */
  status: "running" | "completed" | "failed" | "interrupted";
  /** The agent's part is done, so carrying on must not run it again. */
  answered?: boolean;
  /** How long it had taken when the agent last answered, which counts when it carries on. */
  workedMs?: number;
  /** Set once a failed check has been handed back: how often, in what words, and the `failureKey` of each. */
  retry?: { count: number; prompt: string; failures: string[] };
  topic?: Topic & { title: string };
  response: string;
  error?: WireError;
  usage: Usage;
  costUsd: number | null;
  /** A model with no price of its own was charged at its family's. */
  costEstimated?: boolean;
  /** Model calls that were sent and not yet counted. Left above zero by a crash, it makes the cost unknown. */
  openCalls?: number;
  /** Set when this was a terminal, not a turn. A shell has no harness. */
  terminal?: { harness?: HarnessId; startedAt: string; warnings: string[]; ending?: TerminalEnding };
}

export interface ChangesRecord {
  id: string;
  /** Or the id of the run that made or keeps it. */
  sandboxId: string;
  /** Their sandbox, where `sandboxId` is a run's. */
  madeIn?: string;
  /** Set for changes that a run keeps, which outlive the sandbox that they were made in. */
  runId?: string;
  /** The same, for a snapshot of a fleet's workspace. */
  fleetId?: string;
  /** One of a graph's successive states. Applying it goes on from the one that was applied before. */
  isCheckpoint?: boolean;
  /** Its files have yet to be compared, which `describeChanges` does. */
  isOutline?: boolean;
  /** The work as it stood after one of an agent's steps. */
  isStep?: boolean;
  snapshot: Snapshot;
  changes: Changes;
  /** The commit that was checked out. What the result adds to it was uncommitted. */
  head?: string;
  /** The user has them, in a working tree or on a branch. */
  taken?: boolean;
  /** What they became on a branch. */
  branch?: { name: string; commit: string };
  /** The changes of which these are some files. */
  partOf?: string;
  /** The commit of the part of them that was last applied, where no sandbox or run notes that. */
  appliedPart?: string;
  turns?: PastTurn[];
}

export interface StepRecord extends Omit<Step, "number" | "kept"> {
  id: string;
  runId: string;
  sandboxId: string;
  /** The files after it. Until its turn has ended, only the sandbox may have this commit. */
  commit?: string;
  /** Its turn's. */
  check?: VerifyRequest;
}

export interface ConnectionRecord extends Pick<HubConnection, "id" | "displayName" | "accountDisplay"> {
  name: string;
  health: "healthy" | "unreachable";
  /** As of its latest start. */
  tools: Tool[];
}

/** One run of a check. The exit code is null if it timed out. */
export interface CheckRun {
  exitCode: number | null;
  durationMs: number;
  output: string;
  tests: TestResult[];
  /** For a baseline that was run twice, the tests whose names differed. */
  unsteady?: string[];
  /** Set when set-up failed, so that the check never ran. */
  setupFailure?: string;
}

/** Something worth keeping for the next sandbox, though none may use it now. */
export interface CacheRecord {
  id: string;
  usedAt: number;
  snapshot?: Snapshot;
  dependencies?: Dependencies;
}

export type Store = ReturnType<typeof storeOn>;

/** Takes over a database that is open and of the present format. */
export function storeOn(home: string, database: Database) {
  const guard = <T>(query: () => T): T => explainingDamage(home, query);
  const table = <Doc extends { id: string }, Column extends string = never>(name: string): Table<Doc, Column> =>
    new Table(database, name, guard);
  const [homeIdentity, databaseIdentity] = [fileIdentity(home), fileIdentity(databasePath(home))];
  let backups: Backups | undefined;
  function close(): void {
    backups?.stop();
    database.close();
  }
  return {
    sandboxes: table<SandboxRecord, "name" | "idempotencyKey" | "runId">("sandboxes"),
    sessions: table<SessionRecord, "sandboxId">("sessions"),
    executions: table<ExecutionRecord, "sandboxId" | "status">("executions"),
    changes: table<ChangesRecord, "sandboxId" | "runId" | "fleetId">("changes"),
    runs: table<RunRecord, "parentId" | "key" | "name" | "status" | "kind">("runs"),
    runResults: table<RunResultRecord, "runId" | "commitId" | "sandboxId">("runResults"),
    steps: table<StepRecord, "runId" | "sandboxId">("steps"),
    snapshots: table<SnapshotRecord, "sandboxId">("snapshots"),
    reports: table<IntelligenceReport, "subjectId">("reports"),
    caches: table<CacheRecord>("caches"),
    baselines: table<{ id: string; madeAt: number; run: CheckRun }>("baselines"),
    budgets: table<Account, "ownerId">("budgets"),
    batchResults: table<BatchResultRecord, "batchId">("results"),
    fleets: table<FleetRecord>("fleets"),
    fleetTokens: table<FleetTokenRecord, "fleetId">("fleetTokens"),
    connections: table<ConnectionRecord, "name">("connections"),
    policies: table<HubPolicy, "connectionId">("policies"),
    approvals: table<HubApproval, "connectionId">("approvals"),
    usage: new UsageTable(database, guard),
    folders: new Folders(home, table("folders")),
    /** One row, which says where the home was when it was last opened. */
    home: table<{ id: string; path?: string }>("home"),
    /** True until `runs/upgrade` has turned the rows of the first format's own tables into runs, and dropped them. */
    hasFirstFormatTables: (): boolean => tablesOf(database).includes(FIRST_FORMAT_TABLES[0]),
    firstFormat: <Doc extends { id: string }>(name: (typeof FIRST_FORMAT_TABLES)[number]): Table<Doc> => table(name),
    dropFirstFormatTables: (): void => void database.run(DROP_FIRST_FORMAT_TABLES),
    transaction: <T>(work: () => T): T => database.transaction(work)(),
    /** Throws STATE_DAMAGED unless all of it can be read. */
    check: (): void => checkWhole(home, database),
    /** False once the database, or its home, has been moved, removed or replaced. */
    isInPlace: (): boolean => fileIdentity(databasePath(home)) === databaseIdentity,
    /** Backs the database up regularly until the store is closed. */
    startBackups(): void {
      backups = new Backups(home, database, () => fileIdentity(home) === homeIdentity);
    },
    close,
    [Symbol.dispose]: close,
  };
}
