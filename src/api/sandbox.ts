import * as v from "valibot";
import { LIMITS, NETWORK_MODES, RUNTIME_IDS, SANDBOX_NAME } from "../base/names.ts";
import { Text } from "../base/validate.ts";
import { ProxySecrets } from "../formats/profile/hosted-fields.ts";
import { AgentProfile } from "../formats/profile/schema.ts";
import { Connection, ReachRequest } from "./connection.ts";
import { EgressPolicy } from "./egress-policy.ts";
import { Accelerator, GpuLease, LeaseTerms } from "./gpu.ts";
import { Harness } from "./harness.ts";
import { ACCOUNT_ID } from "./logins.ts";
import type { EventOf, Routes } from "./route.ts";
import {
  JsonObject,
  MaybeText,
  matching,
  PROGRESS_EVENTS,
  QueryCount,
  QuerySwitch,
  queryOnly,
  Seconds,
  Strings,
  wholeNumber,
} from "./schemas.ts";
import { Storage } from "./storage.ts";

/** A blank one would succeed at doing nothing. */
export const Command = v.pipe(Text, v.regex(/\S/, "must not be blank"));
export const TimeoutMs = wholeNumber(1, LIMITS.timeoutMs);

export const Env = v.record(
  v.pipe(v.string(), v.regex(/^[A-Za-z_]\w*$/, "must be a variable name")),
  v.pipe(v.string(), v.excludes("\0", "must not hold a NUL byte")),
);

/** `<folder>-<state>`: the client's name for one of its folders, which reveals no path, and for what that holds now. */
const UploadId = v.pipe(v.string(), v.regex(/^[\da-f]{32}-[\da-f]{20}$/, "must be the id of an upload"));

export const AccountId = matching(ACCOUNT_ID);

export const Backend = v.object({
  type: v.optional(Harness),
  /** A login that `tangle login` keeps, to use even when there is a key. */
  account: v.optional(AccountId),
  /** `model` may also be `provider/model`, with `provider` left out. */
  model: v.optional(v.strictObject({ provider: v.optional(Text), model: v.optional(Text) })),
  /** Its refs are all inline: the client fetches the others. */
  profile: v.optional(AgentProfile),
});
export type Backend = v.InferOutput<typeof Backend>;

export const Resources = v.strictObject({
  cpuCores: v.optional(v.pipe(v.number(), v.minValue(0.01), v.maxValue(1024))),
  memoryMB: v.optional(wholeNumber(64, 2 ** 24)),
  diskGB: v.optional(v.pipe(v.number(), v.minValue(0.01), v.maxValue(2 ** 20))),
  maxProcesses: v.optional(wholeNumber(32, 2 ** 22)),
  accelerator: v.optional(Accelerator),
});
export type Resources = v.InferOutput<typeof Resources>;

export const NetworkRule = v.object({
  mode: v.optional(v.picklist(NETWORK_MODES), "public"),
  /** `host` or `host:port`; when there are any, nothing else is reachable. */
  allowHosts: v.optional(v.array(Text), []),
});
export type NetworkRule = v.InferOutput<typeof NetworkRule>;

const SourceRef = v.pipe(
  v.object({
    /** An absolute folder on the local engine's machine. */
    path: v.optional(Text),
    /** What was sent to PUT /v1/sources/{id}. */
    upload: v.optional(UploadId),
    /** With `path`: a commit of that folder's repository, to take in place of its files. */
    ref: v.optional(Text),
  }),
  v.check(({ path, upload }) => !path !== !upload, "must have either a path or an upload"),
  v.check(({ path, ref }) => Boolean(path) || !ref, "must have a path to have a ref"),
);

/** POST /v1/sandboxes. `source`, `include`, `setup`, `services`, `network` and `secretNames` are ours. */
export const CreateSandbox = v.object({
  name: v.optional(matching(SANDBOX_NAME)),
  environment: v.optional(Text),
  runtime: v.optional(v.picklist(RUNTIME_IDS)),
  resources: v.optional(Resources),
  backend: v.optional(Backend),
  git: v.optional(
    v.object({
      url: Text,
      ref: v.optional(Text),
      depth: v.optional(wholeNumber(1, 2 ** 30)),
      sparse: v.optional(v.array(Text)),
      /** For the clone alone. It is never stored. */
      auth: v.optional(v.object({ token: Text })),
    }),
  ),
  fromSnapshot: v.optional(Text),
  fromSandboxId: v.optional(Text),
  storage: v.optional(Storage),
  gpuLease: v.optional(LeaseTerms),
  /** Stored secrets, which become variables. */
  secrets: v.nullish(v.union([v.literal("all"), v.array(Text)], 'must be a list of names, or "all"')),
  proxySecrets: v.nullish(ProxySecrets),
  /** It takes no prompts. */
  bare: v.nullish(v.boolean()),
  source: v.optional(SourceRef),
  include: v.optional(v.array(Text)),
  setup: v.optional(Text),
  /** Commands that are started, and waited for, before a turn or a check. */
  services: v.optional(v.array(Command)),
  network: v.optional(NetworkRule),
  egressPolicy: v.optional(EgressPolicy),
  env: v.optional(Env),
  /** The secrets that its prompts may use. Their values come with each prompt. */
  secretNames: v.optional(v.array(Text)),
  metadata: v.optional(JsonObject),
  maxLifetimeSeconds: v.optional(Seconds),
  idleTimeoutSeconds: v.optional(Seconds),
  ...ReachRequest.entries,
});
export type CreateSandboxInput = v.InferInput<typeof CreateSandbox>;
export type CreateSandbox = v.InferOutput<typeof CreateSandbox>;

/** Fields after `expiresAt` are ours, so other servers may leave them out. */
export const Sandbox = v.object({
  id: v.string(),
  name: v.string(),
  status: v.picklist(["pending", "provisioning", "running", "stopped", "failed", "expired", "deleted"]),
  metadata: JsonObject,
  error: MaybeText,
  connection: v.optional(Connection),
  capabilities: v.optional(Strings),
  /** Only in the reply to making it. */
  createReceipt: v.optional(
    v.object({ outcome: v.picklist(["created", "idempotent_replay"]), idempotencyKeyApplied: v.boolean() }),
  ),
  /** The latest. */
  gpuLease: v.optional(GpuLease),
  /** The one that it was made with. */
  egressPolicy: v.optional(EgressPolicy),
  createdAt: v.string(),
  /** When a running sandbox will be stopped, unless work is going on in it. */
  expiresAt: MaybeText,
  runtime: v.optional(v.picklist(RUNTIME_IDS)),
  environment: MaybeText,
  backend: v.optional(Backend),
  secretNames: v.optional(Strings),
  /** Those that were asked for, and the defaults in force for the rest. */
  resources: v.optional(Resources),
  network: v.optional(NetworkRule),
  source: v.optional(v.object({ path: MaybeText, gitUrl: MaybeText, gitRef: MaybeText })),
  /** What does not hold here, such as a limit that the machine cannot enforce. */
  warnings: v.optional(Strings),
  /** The latest prompt, so that its answer is found after any kill. */
  lastExecution: v.optional(
    v.object({
      executionId: v.string(),
      sessionId: v.string(),
      status: v.string(),
      response: MaybeText,
      errorCode: MaybeText,
    }),
  ),
});
export type Sandbox = v.InferOutput<typeof Sandbox>;
export type SandboxStatus = Sandbox["status"];

export type ProgressEvent = EventOf<typeof PROGRESS_EVENTS>;

const only = <const Value extends v.Literal>(value: Value): v.NullishSchema<v.GenericSchema<Value>, undefined> =>
  v.nullish(v.literal(value, `is not supported, except as ${JSON.stringify(value)}`));
const UNLESS_EMPTY = "is not supported, except as an empty list";
const Empty = v.nullish(v.pipe(v.array(v.unknown(), UNLESS_EMPTY), v.empty(UNLESS_EMPTY)));

/** Tangle's fields for what we lack, with the values that ask for what we do anyway. */
const ALWAYS_SO = {
  startupScriptIds: Empty,
  capabilities: Empty,
  ephemeral: only(false),
  ownerContext: only("isolated"),
  requireNativeSessionCapture: only(false),
  /** There is no warm pool to skip. */
  skipWarmPool: v.nullish(v.boolean()),
};

/** As Tangle's SDK sends it. */
const CreateRequest = v.object({
  ...CreateSandbox.entries,
  ...ALWAYS_SO,
  /** Ours: the fleet that is to record it. If none has when the engine next starts, it is removed unless it holds work. */
  fleetId: v.optional(Text),
  /** In place of the header. */
  idempotencyKey: v.nullish(Text),
});

/** The work is always done by the time of the reply, so there is never an operation to poll. */
export const wait = queryOnly("wait", "true", "false");

const Uploaded = v.object({ id: v.string() });

export const SANDBOX_ROUTES = {
  "POST /v1/sandboxes": {
    summary: "Make a sandbox, with progress if text/event-stream is accepted",
    headers: { "idempotency-key": MaybeText },
    body: CreateRequest,
    status: 201,
    reply: Sandbox,
    events: { ...PROGRESS_EVENTS, sandbox: Sandbox },
  },
  "GET /v1/sandboxes": {
    summary: "List sandboxes",
    query: {
      status: MaybeText,
      limit: v.optional(v.pipe(QueryCount, v.minValue(1), v.maxValue(1000)), "1000"),
      offset: v.optional(QueryCount, "0"),
      scope: queryOnly("scope", "personal", "all"),
    },
    reply: v.object({ sandboxes: v.array(Sandbox), listingComplete: v.optional(v.boolean()) }),
  },
  "GET /v1/sandboxes/{id}": { summary: "Get a sandbox, by id or name", reply: Sandbox },
  "DELETE /v1/sandboxes/{id}": {
    summary: "Delete a sandbox and its files, and with cascade those that were branched from it",
    query: { wait, cascade: QuerySwitch },
    reply: v.object({ ...Sandbox.entries, outcome: v.literal("destroyed") }),
  },
  "POST /v1/sandboxes/{id}/stop": {
    summary: "Stop a sandbox, keeping its files",
    query: { wait },
    reply: Sandbox,
  },
  "POST /v1/sandboxes/{id}/resume": {
    summary: "Start a stopped sandbox, with new limits if any are given",
    body: v.strictObject({ resources: v.optional(v.pick(Resources, ["cpuCores", "memoryMB", "diskGB"])) }),
    reply: Sandbox,
  },
  "GET /v1/shapes": {
    summary: "Get the most that a sandbox on this machine could have",
    reply: v.object({ presets: v.array(Resources), default: v.nullable(Resources), ceiling: Resources }),
  },
  "GET /v1/sources/{id}": {
    summary: "See whether a workspace has been uploaded",
    params: { id: UploadId },
    reply: Uploaded,
  },
  "PUT /v1/sources/{id}": {
    summary: "Upload a workspace",
    params: { id: UploadId },
    body: "application/octet-stream",
    status: 201,
    reply: Uploaded,
  },
} satisfies Routes;
