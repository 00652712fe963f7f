import type { Sandbox } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import type { SandboxRecord, Store } from "../store/store.ts";
import { connectionOf } from "./connection.ts";
import { describeLease } from "./gpu.ts";

export const isListed = ({ temporary, hidden }: SandboxRecord): boolean => !temporary && !hidden;

export function findSandbox({ store }: { store: Store }, idOrName: string): SandboxRecord {
  const record = store.sandboxes.get(idOrName) ?? store.sandboxes.latest("name", idOrName);
  if (record && isListed(record)) return record;
  throw new TangleError("NOT_FOUND", `There is no sandbox ${idOrName}`, {
    nextStep: "Use an id or a name from the list.",
    fix: "tangle sandbox list",
  });
}

/** The record as the API shows it, which leaves out `env`. */
export function describeSandbox(
  context: Parameters<typeof connectionOf>[0] & { store: Store; pool: { expiry(id: string): number | undefined } },
  record: SandboxRecord,
): Sandbox {
  const { store, pool } = context;
  const { id, name, createdAt, backend, source, metadata = {}, warnings = [], template } = record;
  const { runtime, environment } = template;
  const resources = { ...record.limits, ...template.resources };
  const { policy: egressPolicy, ...network } = template.network;
  const lease = record.gpuLeases?.at(-1);
  const expiry = pool.expiry(id);
  const last = store.executions.where("sandboxId", id).findLast(({ terminal }) => !terminal);
  return {
    id,
    name,
    status: expiry ? "running" : "stopped",
    metadata,
    connection: connectionOf(context, record),
    capabilities: [],
    gpuLease: lease && describeLease(lease, runtime),
    secretNames: record.secretNames,
    createdAt,
    expiresAt: expiry ? new Date(expiry).toISOString() : undefined,
    ...{ runtime, environment, backend, resources, network, egressPolicy, source },
    warnings: [...warnings, ...(template.warnings ?? [])],
    lastExecution: last && {
      executionId: last.id,
      sessionId: last.sessionId,
      status: last.status,
      response: last.response,
      errorCode: last.error?.code,
    },
  };
}
