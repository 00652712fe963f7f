import { isAbsolute, join } from "node:path";
import type { CreateSandbox } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import { shellQuote } from "../../base/shell.ts";
import type { Progress } from "../../drivers/driver.ts";
import { chooseDriver } from "../../drivers/registry.ts";
import { sandboxOwner } from "../../drivers/sandbox-user.ts";
import { type Access, cloneSource } from "../../workspace/snapshot/clone.ts";
import { type LatestSnapshots, takeSnapshot } from "../../workspace/snapshot/snapshot.ts";
import { folderOf, type Snapshot } from "../../workspace/snapshot/snapshot-types.ts";
import { sourceWarnings } from "../../workspace/snapshot/source-warnings.ts";
import type { Context, HomeContext, SandboxContext } from "../engine.ts";
import type { SandboxRecord } from "../store/store.ts";
import type { SandboxFields, SandboxTemplate, TemplatePlan } from "../store/templates.ts";
import { reachOf } from "./connection.ts";
import type { Guest } from "./guest.ts";
import { networkOf } from "./network.ts";
import { prepareDependencies, setupWarnings } from "./setup.ts";
import { uploadedSnapshot } from "./uploads.ts";

export const scratchFolder = (home: string): string => join(home, "tmp");

const withoutLogin = (url: string): string => url.replace(/^([a-z+]+:\/\/)[^/]*@/i, "$1");

async function snapshotOf(
  context: HomeContext,
  request: CreateSandbox,
  progress: Progress,
  withDependencies: boolean,
): Promise<Snapshot> {
  const { home, caller, signal } = context;
  const { folders, caches } = context.store;
  const latest: LatestSnapshots = {
    get: (id) => caches.get(id)?.snapshot,
    set: (id, snapshot) => caches.put({ id, usedAt: Date.now(), snapshot }),
  };
  const { source, git, include = [] } = request;
  const options = { home, folders, latest, include, owner: sandboxOwner, withDependencies, caller, signal };
  if (source && git) throw new TangleError("USAGE", "A sandbox takes --from or --git-url, not both");
  if (source?.upload) return uploadedSnapshot(context, source.upload, include);
  if (source?.path && !isAbsolute(source.path))
    throw new TangleError("VALIDATION_ERROR", "source.path must be absolute");
  if (source) await progress.step(`Copying ${source.path}`);
  if (source?.path && source.ref) {
    const { snapshotAtCommit } = await import("../../workspace/snapshot/at-commit.ts");
    const at = { ...options, source: source.path, ref: source.ref };
    return folders.withDraft(scratchFolder(home), (draft) => snapshotAtCommit(at, join(draft, "clone")));
  }
  if (!git) return takeSnapshot({ ...options, source: source?.path });
  await progress.step(`Cloning ${withoutLogin(git.url)}`);
  return folders.withDraft(scratchFolder(home), async (draft) => {
    const into = join(draft, "clone");
    const { remote } = context;
    const guards = remote && (await import("../remote/guards.ts"));
    const accessTo = async (url: string): Promise<Access> =>
      guards ? guards.anonymousAccess(context, remote, url) : { url, caller };
    const warnings = await cloneSource({ ...git, into, signal, accessTo, withLargeFiles: !remote });
    return { ...(await takeSnapshot({ ...options, source: into, ephemeral: true })), warnings };
  });
}

/** Checks the request, and takes the snapshot that any number of sandboxes can share. */
export async function planTemplate(
  context: HomeContext,
  request: CreateSandbox,
  progress: Progress,
): Promise<TemplatePlan> {
  const { environment, resources = {}, env = {}, setup, services } = request;
  const network = await networkOf(request);
  if (context.remote) await (await import("../remote/guards.ts")).admitSandbox(context.remote, request);
  const driver = chooseDriver(request.runtime, context.caller);
  const requirements = { environment, resources, network };
  driver.accept(requirements);
  await driver.check(context.caller, context.home);
  const taken = await snapshotOf(context, request, progress, driver.usesHostTools || process.platform === "linux");
  const project = { snapshot: taken, isShared: Boolean(context.remote) };
  const prepared = await driver.prepare?.(requirements, { ...context, progress }, project);
  const { machine, hostPlatform = true, warnings } = prepared ?? {};
  const snapshot = hostPlatform ? taken : { ...taken, dependencyLayer: undefined };
  return { ...requirements, runtime: driver.id, machine, env, setup, services, snapshot, warnings };
}

/** Installs its dependencies, which may take minutes. */
export async function completeTemplate(
  context: HomeContext,
  plan: TemplatePlan,
  progress: Progress,
): Promise<SandboxTemplate> {
  const dependencies = await prepareDependencies(context, plan, progress);
  const warnings = [
    ...(plan.warnings ?? []),
    ...(await sourceWarnings(plan.snapshot)),
    ...setupWarnings(dependencies, plan.network),
  ];
  return { ...plan, dependencies, warnings };
}

export async function prepareTemplate(
  context: HomeContext,
  request: CreateSandbox,
  progress: Progress,
): Promise<SandboxTemplate> {
  return completeTemplate(context, await planTemplate(context, request, progress), progress);
}

export function sandboxFieldsOf(request: CreateSandbox, { snapshot }: TemplatePlan): SandboxFields {
  const { metadata, backend, secretNames, git, maxLifetimeSeconds: lifetimeSeconds, idleTimeoutSeconds } = request;
  const gitRef = git?.ref ?? request.source?.ref;
  const source = git ? { gitUrl: withoutLogin(git.url), gitRef } : { path: folderOf(snapshot), gitRef };
  return { metadata, backend, secretNames, source, lifetimeSeconds, idleTimeoutSeconds };
}

/** Checked at the start, so that no agent is paid for work that could not be brought back. */
async function requireGit(guest: Guest, signal: AbortSignal): Promise<void> {
  if ((await guest.findPrograms(["git"], signal)).length > 0) return;
  throw new TangleError("RUNTIME_UNAVAILABLE", "The sandbox has no git", {
    cause: "its changes could not be brought back",
    nextStep: "Use an image that has git.",
  });
}

function checkNameIsFree({ store }: Pick<Context, "store">, name: string | undefined): void {
  if (!name || !(store.sandboxes.latest("name", name) ?? store.sandboxes.get(name))) return;
  throw new TangleError("CONFLICT", `There is already a sandbox named ${name}`, {
    nextStep: "Choose another name, or delete that one.",
    fix: `tangle sandbox delete ${shellQuote(name)}`,
  });
}

/** Makes and starts a sandbox. On any failure there is none. A repeated `idempotencyKey` returns the first. */
export async function createSandbox(
  context: HomeContext,
  request: CreateSandbox & Pick<SandboxRecord, "fleetId">,
  progress: Progress,
  idempotencyKey?: string,
): Promise<SandboxRecord> {
  const { store, signal } = context;
  const earlier = (): SandboxRecord | undefined =>
    idempotencyKey ? store.sandboxes.latest("idempotencyKey", idempotencyKey) : undefined;
  let record = earlier();
  if (record) return record;
  checkNameIsFree(context, request.name);
  const reach = reachOf(context, request);
  const template = await prepareTemplate(context, request, progress);
  signal.throwIfAborted();

  // Another request may have got here while this one copied.
  record = earlier();
  if (record) return record;
  checkNameIsFree(context, request.name);
  const { name, fleetId } = request;
  return startNewSandbox(context, {
    ...sandboxFieldsOf(request, template),
    ...reach,
    name,
    fleetId,
    template,
    idempotencyKey,
  });
}

/** Records a sandbox and starts it. On any failure there is none. */
export async function startNewSandbox(
  { store, pool, caller, signal }: SandboxContext,
  fields: Omit<SandboxRecord, "id" | "name" | "createdAt"> & { name?: string },
): Promise<SandboxRecord> {
  const id = newId("sbx");
  const record = store.sandboxes.put({ ...fields, id, name: fields.name ?? id, createdAt: new Date().toISOString() });
  const { sourcePath, folderId } = record.template.snapshot;
  try {
    const started = await pool.use(record, caller, async (guest) => {
      if (sourcePath || folderId || record.source?.gitUrl) await requireGit(guest, signal);
      return { warnings: guest.warnings, limits: guest.limits };
    });
    return { ...record, ...started };
  } catch (error) {
    await pool.remove(record, caller);
    throw error;
  }
}
