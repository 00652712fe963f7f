import { type Usage, usageOf } from "../../api/usage.ts";
import { JsonLines } from "../../base/json-lines.ts";
import { type Fields, fieldsOf } from "../../harnesses/fields.ts";
import type { LoginMethod } from "../../harnesses/login.ts";
import type { Guest } from "../sandboxes/guest.ts";
import { Job } from "../sandboxes/job.ts";

const READ_TIMEOUT_MS = 10_000;
const MAX_BYTES = 64 * 2 ** 20;

/** What a session has used so far, by the agent's own log under `folder`. Undefined when that cannot be read. */
export async function loggedUsage(guest: Guest, folder: string, { usageLog }: LoginMethod): Promise<Usage | undefined> {
  if (!usageLog) return undefined;
  const script = `cat "$1"/${usageLog.glob} | grep -aF -- "$2" | head -c ${MAX_BYTES + 1}`;
  const lines = new JsonLines();
  const records: Fields[] = [];
  let size = 0;
  const collect = (bytes: Uint8Array, from: string): void => {
    if (from !== "stdout") return;
    size += bytes.length;
    if (size <= MAX_BYTES) records.push(...lines.feed(bytes).map(fieldsOf));
  };
  try {
    const job = new Job(guest, { argv: ["/bin/sh", "-c", script, "sh", folder, usageLog.marker] });
    await job.wait(collect, AbortSignal.timeout(READ_TIMEOUT_MS));
    return size > MAX_BYTES ? undefined : usageLog.total(records);
  } catch {
    return undefined;
  }
}

export const usageSince = (before: Usage, after: Usage): Usage =>
  usageOf(
    Object.fromEntries(Object.entries(after).map(([name, count]) => [name, count - before[name as keyof Usage]])),
  );
