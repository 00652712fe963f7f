// POST /v1/sandboxes as Tangle's SDK sends it.
import * as v from "valibot";
import { CreateSandbox, Text } from "./sandbox.ts";

const only = <const Value extends v.Literal>(value: Value): v.GenericSchema<Value | null | undefined> =>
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

export const CreateRequest = v.object({
  ...CreateSandbox.entries,
  ...ALWAYS_SO,
  /** Ours: the fleet that is to record it. If none has when the engine next starts, it is removed unless it holds work. */
  fleetId: v.optional(Text),
  /** In place of the header. */
  idempotencyKey: v.nullish(Text),
});
