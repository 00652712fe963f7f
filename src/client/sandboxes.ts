import type { CreateSandboxInput, ProgressEvent, Resources, Sandbox, SandboxStatus } from "../api/sandbox.ts";
import { TangleError } from "../base/errors.ts";
import { call, callRaw, eventsOf, readJson } from "./call.ts";
import type { Client } from "./client.ts";
import { ACCEPT_EVENTS, isEventStream, streamInterrupted } from "./events.ts";
import { requireOurEngine } from "./hosted/fit.ts";
import { pause } from "./request.ts";

const PAGE_SIZE = 1000;
const START_PATIENCE_MS = 120_000;

export async function listSandboxes(
  client: Client,
  { status, limit = Number.POSITIVE_INFINITY }: { status?: SandboxStatus; limit?: number } = {},
): Promise<Sandbox[]> {
  const found = new Map<string, Sandbox>();
  for (let offset = 0; found.size < limit; ) {
    const query = { status, offset, limit: Math.min(PAGE_SIZE, limit - found.size) };
    const page = await call(client, "GET /v1/sandboxes", { query });
    const before = found.size;
    for (const sandbox of page.sandboxes) found.set(sandbox.id, sandbox);
    offset += page.sandboxes.length;
    if (found.size === before || (page.sandboxes.length < query.limit && page.listingComplete !== false)) break;
  }
  return [...found.values()];
}

/** `box` is an id or a name. Our engine takes either; on other servers a name is found through the list. */
export async function getSandbox(client: Client, box: string): Promise<Sandbox> {
  try {
    return await call(client, "GET /v1/sandboxes/{id}", { params: { id: box } });
  } catch (thrown) {
    if (client.target.kind === "local" || ![400, 404].includes(TangleError.from(thrown).advice.status ?? 0))
      throw thrown;
  }
  const named = (await listSandboxes(client)).filter(({ name, status }) => name === box && status !== "deleted");
  if (!named[0]) throw new TangleError("NOT_FOUND", `There is no sandbox "${box}"`, { fix: "tangle sandbox list" });
  if (named.length === 1) return named[0];
  throw new TangleError("CONFLICT", `Several sandboxes are named "${box}"`, {
    nextStep: `Use an id: ${named.map(({ id }) => id).join(", ")}.`,
  });
}

/** The `params` of a sandbox's routes, at no cost on the local engine. */
export async function locateSandbox(client: Client, box: string): Promise<{ id: string }> {
  return { id: client.target.kind === "local" ? box : (await getSandbox(client, box)).id };
}

async function untilStarted(client: Client, sandbox: Sandbox): Promise<Sandbox> {
  const deadline = Date.now() + START_PATIENCE_MS;
  let current = sandbox;
  while (current.status === "pending" || current.status === "provisioning") {
    const fix = `tangle sandbox get ${current.id}`;
    if (Date.now() > deadline) throw new TangleError("TIMEOUT", "The sandbox did not start in time", { fix });
    await pause(250, client.signal);
    current = await getSandbox(client, current.id);
  }
  if (current.status !== "failed") return current;
  throw new TangleError("INVALID_STATE", `Sandbox ${current.id} failed to start`, { cause: current.error });
}

export async function resumeSandbox(client: Client, box: string, resources?: Resources): Promise<Sandbox> {
  const params = await locateSandbox(client, box);
  const body = resources && { resources };
  return untilStarted(client, await call(client, "POST /v1/sandboxes/{id}/resume", { params, body }));
}

/** The `params` of a sandbox's runtime routes. The local engine resumes a stopped sandbox by itself; others may not. */
export async function locateRuntime(client: Client, box: string): Promise<{ id: string }> {
  if (client.target.kind === "local") return { id: box };
  const sandbox = await getSandbox(client, box);
  // Resuming a pod's sandbox would accept the loss of its files unasked, and an engine starts it anyway.
  const needsResuming = sandbox.status === "stopped" && !/^(kubernetes|firecracker)$/.test(sandbox.runtime ?? "");
  await (needsResuming ? resumeSandbox(client, sandbox.id) : untilStarted(client, sandbox));
  return { id: sandbox.id };
}

export async function deleteSandbox(client: Client, id: string): Promise<void> {
  await callRaw(client, "DELETE /v1/sandboxes/{id}", { params: { id } });
}

/** A remote host cannot read this machine's folders, so it is sent the source first. */
export async function withReachableSource<Request extends Pick<CreateSandboxInput, "source" | "include">>(
  client: Client,
  request: Request,
  onProgress?: (event: ProgressEvent) => void,
): Promise<Request> {
  const { target } = client;
  const { source, include = [] } = request;
  if (target.kind === "local" || !source?.path) return request;
  await requireOurEngine(client, "--from");
  if (source.ref) {
    const cause = "a server is sent your files as they are now, and no other commit";
    throw new TangleError("UNSUPPORTED", "This works only on the local engine", { cause, nextStep: "Add --local." });
  }
  const { uploadSource } = await import("./upload.ts");
  const upload = await uploadSource({ ...client, target }, { path: source.path, include }, onProgress);
  return { ...request, source: { upload }, include: undefined };
}

export async function createSandbox(
  client: Client,
  request: CreateSandboxInput & { fleetId?: string },
  onProgress?: (event: ProgressEvent) => void,
): Promise<Sandbox> {
  const body = await withReachableSource(client, request, onProgress);
  const headers = { ...ACCEPT_EVENTS, "idempotency-key": crypto.randomUUID() };
  const response = await callRaw(client, "POST /v1/sandboxes", { body, headers });
  if (!isEventStream(response)) return untilStarted(client, await readJson(response));
  for await (const event of eventsOf<"POST /v1/sandboxes">(response)) {
    if (event.event === "sandbox") return untilStarted(client, event.data);
    if (event.event === "progress" || event.event === "output") onProgress?.(event);
  }
  client.signal?.throwIfAborted();
  throw streamInterrupted("the sandbox was ready", {
    nextStep: "See whether it was made.",
    fix: "tangle sandbox list",
  });
}
