import type { Member } from "../api/permissions.ts";
import type { TurnEvent, TurnRequest } from "../api/prompt.ts";
import type { Role } from "../api/roles.ts";
import type { Sandbox } from "../api/sandbox.ts";
import type { CallerEnv } from "../base/local-engine.ts";
import type { RuntimeId } from "../base/names.ts";
import type { Ledger, SpendQuota } from "./budget/ledger.ts";
import type { SandboxPool, ServerLimits } from "./sandboxes/pool.ts";
import type { SandboxRecord, SessionRecord, Store } from "./store/store.ts";
import type { Work } from "./work.ts";

/** For each of a server's users. One that is absent has no limit. */
export interface Quotas {
  /** On models, in a calendar month. */
  spendUsd?: number;
  /** The sum of the limits of their running sandboxes. */
  memoryMB?: number;
  /** The sum of the limits of all their sandboxes. */
  diskGB?: number;
}

/** What a server's operator lets its users have. */
export interface RemoteRules extends ServerLimits {
  runtimes: RuntimeId[];
  /** Images, besides the default one. */
  environments: string[];
  /** Where users reach the server, when that is a proxy. */
  publicUrl?: string;
  quotas: Quotas;
}

/** A server's users, and their roles in each other's sandboxes. */
export interface Team {
  hasUser(name: string): boolean;
  membersOf(sandboxId: string): Member[];
  /** These two resolve once whatever the user may no longer do has been ended. */
  setMember(owner: string, sandboxId: string, member: Member): Promise<void>;
  removeMember(sandboxId: string, userId: string): Promise<void>;
  sharedWith(user: string): Sandbox[];
}

/** Another of the server's users, in a sandbox that has been shared with them. */
export interface Visitor {
  user: string;
  sandboxId: string;
  /** Their prompts spend it, and not the owner's. */
  quota?: SpendQuota;
  /** As it is now. Throws if they have lost the one that the request needs. */
  role(): Role;
  /** Notes what the request was let in for. */
  admit(needed: Role, terms: { runsCode: boolean }): void;
}

export interface Remote extends RemoteRules {
  user: string;
  team: Team;
  /** The operator's limit. `maxSandboxes` is lower where the quotas fit fewer of the usual size. */
  maxRunning: number;
}

/** Turns by execution id: each runs once, however often it is asked for, and only while somebody follows it. */
export interface Turns {
  /** Starts, joins or replays the execution. Throws, before any event, if it cannot start. */
  run(context: Context, sandbox: SandboxRecord, request: TurnRequest, id: string): Promise<AsyncIterable<TurnEvent>>;
  /** Cancels one execution, or all of the sandbox's, and waits for them to end. Returns how many were running. */
  cancel(sandboxId: string, cause: string, executionId?: string): Promise<number>;
  /** Throws if the session is in a turn or open in a terminal. */
  refuseIfBusy(session: SessionRecord): void;
  /** Saves the endings that a full disk kept out of the store. Throws while it is still full. */
  saveEndings(store: Store): void;
}

/** What every part of the engine shares. */
export interface Engine {
  home: string;
  store: Store;
  pool: SandboxPool;
  ledger: Ledger;
  turns: Turns;
  work: Work;
  /** Set under `tangle serve`, whose users do not own this machine. */
  remote?: Remote;
}

/** Tools that a run gives its agent and carries out itself, as a supervisor's are. */
export interface RunTools {
  specs: { name: string; description: string; parameters: object }[];
  /** Resolves to the text that the agent gets back. */
  call(name: string, input: unknown): Promise<string>;
}

/** The engine, acting for one client. */
export interface Context extends Engine {
  /** The client's keys, PATH and proxies. Held in memory only. */
  caller: CallerEnv;
  /** Set when the client is not the user whose engine this is. */
  visitor?: Visitor;
  /** The scheme and host that the request was sent to. */
  origin?: string;
  /** The run that this work is part of. `rootId` is the outermost, where runs start runs. */
  run?: { id: string; rootId: string; project?: string };
  /** Given to the agent of each turn that starts with this context. */
  tools?: RunTools;
  /** Its run has its own way with a rate limit: another seat, or a wait for the reset. */
  hasSeats?: boolean;
  /** Aborts when the work is cancelled or the engine stops. Its reason is a TangleError. */
  signal: AbortSignal;
}

/** What it takes to work in a sandbox that exists. */
export type SandboxContext = Pick<Context, "store" | "pool" | "caller" | "signal">;
/** What it takes to make one, or to choose its agent: also the home's files and the server's rules. */
export type HomeContext = SandboxContext & Pick<Context, "home" | "remote">;
