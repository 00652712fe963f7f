import { isAbsolute, join } from "node:path";
import type { CreateSandbox } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import { definedIn } from "../../base/fields.ts";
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
import { grantedBy, readSecrets } from "../secrets/granted.ts";
import { writeRecordCopy } from "../store/record-copy.ts";
import type { SandboxRecord, SnapshotRecord } from "../store/store.ts";
import type { GrantedSecret, SandboxFields, SandboxTemplate, TemplatePlan } from "../store/templates.ts";
import { reachOf } from "./connection.ts";
import { newLease, withMemoryGB } from "./gpu.ts";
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
  if (request.fromSnapshot) throw new TangleError("VALIDATION_ERROR", "Only POST /v1/sandboxes takes fromSnapshot");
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
  frozen?: Snapshot,
): Promise<TemplatePlan> {
  const { environment, env = {}, setup, services } = request;
  const resources = withMemoryGB({ ...(request.gpuLease && { accelerator: {} }), ...request.resources });
  const secrets = await grantedBy(context, request);
  const network = await networkOf(request);
  if (context.remote) await (await import("../remote/guards.ts")).admitSandbox(context.remote, request);
  const driver = chooseDriver(request.runtime, context.caller);
  const requirements = { environment, resources, network };
  driver.accept(requirements);
  if (!driver.isolatesNetwork && (await readSecrets(context, secrets)).tied.length > 0)
    throw new TangleError("UNSUPPORTED", `The ${driver.id} runtime cannot have a secret that is tied to hosts`, {
      cause: "its traffic does not cross the gateway",
    });
  await driver.check(context.caller, context.home);
  const taken =
    frozen ?? (await snapshotOf(context, request, progress, driver.usesHostTools || process.platform === "linux"));
  const project = { snapshot: taken, isShared: Boolean(context.remote) };
  const prepared = await driver.prepare?.(requirements, { ...context, progress }, project);
  const { machine, hostPlatform = true, warnings } = prepared ?? {};
  const snapshot = hostPlatform ? taken : { ...taken, dependencyLayer: undefined };
  return { ...requirements, runtime: driver.id, machine, env, secrets, setup, services, snapshot, warnings };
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

/** The saved sandbox's layers and terms, but for those that the request names. A GPU is not handed down. */
async function templateFrom(
  context: HomeContext,
  saved: SnapshotRecord,
  request: CreateSandbox,
  progress: Progress,
): Promise<SandboxTemplate> {
  if (request.source || request.git || request.setup || request.include)
    throw new TangleError("USAGE", "A sandbox from a snapshot takes no other source, and no set-up");
  const { snapshot, dependencies, network, secrets = [], ...old } = saved.template;
  const { accelerator, ...resources } = old.resources;
  const keepsNetwork = !request.network && !request.egressPolicy;
  const wanted = {
    ...old,
    ...(keepsNetwork && (network.policy ? { egressPolicy: network.policy } : { network })),
    ...definedIn(request),
    env: { ...old.env, ...request.env },
    resources: { ...resources, ...request.resources },
  };
  const plan = await planTemplate(context, wanted, progress, snapshot);
  const isReplaced = ({ variable }: GrantedSecret): boolean =>
    variable in (request.env ?? {}) || Boolean(plan.secrets?.some((one) => one.variable === variable));
  return {
    ...plan,
    snapshot,
    dependencies,
    secrets: [...secrets.filter((one) => !isReplaced(one)), ...(plan.secrets ?? [])],
  };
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
  request: CreateSandbox & Pick<SandboxRecord, "fleetId" | "parentId">,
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
  const snapshots = request.fromSnapshot ? await import("../snapshots/snapshots.ts") : undefined;
  const saved = await snapshots?.findSnapshot(context, request);
  const storage =
    request.storage && (await new (await import("../snapshots/bucket.ts")).Bucket(context, request.storage).remember());
  const template = await (saved
    ? templateFrom(context, saved, request, progress)
    : prepareTemplate(context, request, progress));
  const lease =
    request.gpuLease && (await newLease(context.home, template.runtime, template.resources, request.gpuLease));
  signal.throwIfAborted();

  // Another request may have got here while this one copied.
  record = earlier();
  if (record) return record;
  checkNameIsFree(context, request.name);
  const { name, fleetId, parentId, bare } = request;
  const own = {
    ...sandboxFieldsOf(request, template),
    ...reach,
    storage,
    gpuLeases: lease && [lease],
    bare: bare || undefined,
  };
  const fields = {
    ...saved?.fields,
    ...definedIn(own),
    ...(saved && { source: saved.fields.source }),
    template,
    fleetId,
    parentId,
  };
  if (!saved) return startNewSandbox(context, { ...fields, name, idempotencyKey });
  // It is nobody's until its files are whole, so that a kill leaves nothing that passes for it.
  const made = await startNewSandbox(context, { ...fields, temporary: true });
  try {
    await snapshots?.restoreInto(context, made, saved);
    signal.throwIfAborted();
    checkNameIsFree(context, name);
    store.sandboxes.update(made.id, { temporary: undefined, name: name ?? made.id, idempotencyKey });
  } catch (thrown) {
    await context.pool.remove(made, context.caller);
    throw thrown;
  }
  const whole = store.sandboxes.get(made.id) as SandboxRecord;
  writeRecordCopy(context.home, { home: context.home, record: whole });
  return whole;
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
