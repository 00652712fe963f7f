import * as v from "valibot";
import { Text } from "../base/validate.ts";
import type { Routes } from "./route.ts";
import { CreateSandbox, Resources, Sandbox, UploadId } from "./sandbox.ts";
import { MaybeText, PROGRESS_EVENTS, QueryCount, queryOnly } from "./schemas.ts";

const only = <const Value extends v.Literal>(value: Value): v.NullishSchema<v.GenericSchema<Value>, undefined> =>
  v.nullish(v.literal(value, `is not supported, except as ${JSON.stringify(value)}`));
const UNLESS_EMPTY = "is not supported, except as an empty list";
const Empty = v.nullish(v.pipe(v.array(v.unknown(), UNLESS_EMPTY), v.empty(UNLESS_EMPTY)));

/** Tangle's fields for what we lack, with the values that ask for what we do anyway. */
const ALWAYS_SO = {
  sshEnabled: only(false),
  sshPublicKeys: Empty,
  sshKeyIds: Empty,
  webTerminalEnabled: only(false),
  secrets: Empty,
  proxySecrets: Empty,
  startupScriptIds: Empty,
  capabilities: Empty,
  bare: only(false),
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
    summary: "Delete a sandbox and its files",
    query: { wait: queryOnly("wait", "true"), cascade: queryOnly("cascade", "false") },
    reply: Sandbox,
  },
  "POST /v1/sandboxes/{id}/stop": {
    summary: "Stop a sandbox, keeping its files",
    query: { wait: queryOnly("wait", "true") },
    reply: Sandbox,
  },
  "POST /v1/sandboxes/{id}/resume": {
    summary: "Start a stopped sandbox, with new limits if any are given",
    body: v.strictObject({ resources: v.optional(v.pick(Resources, ["cpuCores", "memoryMB", "diskGB"])) }),
    reply: Sandbox,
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
