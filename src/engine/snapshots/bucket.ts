// Snapshots in the user's own S3-compatible bucket. `snapshot.json` is written last and deleted first, so a snapshot
// that has one is whole. The files that a sandbox began with are kept once for all its snapshots, under `bases/`.
import { createWriteStream } from "node:fs";
import { basename, dirname, join, posix } from "node:path";
import { pipeline } from "node:stream/promises";
import * as v from "valibot";
import { CreateSandbox } from "../../api/sandbox.ts";
import { Strings } from "../../api/schemas.ts";
import { SavedSnapshot } from "../../api/snapshot.ts";
import type { Storage } from "../../api/storage.ts";
import { errnoOf, messageOf, TangleError } from "../../base/errors.ts";
import { validate } from "../../base/validate.ts";
import { PARTS } from "../../drivers/driver.ts";
import { sandboxOwner } from "../../drivers/sandbox-user.ts";
import { builder, cacheKey, layerPath, storePath } from "../../workspace/snapshot/cache.ts";
import { foldersToCopy, gitDirOf } from "../../workspace/snapshot/layers.ts";
import { fillStore } from "../../workspace/snapshot/snapshot.ts";
import { packTrees, unpackTree } from "../../workspace/tree/archive.ts";
import type { HomeContext } from "../engine.ts";
import { secretStoreOf } from "../secrets/granted.ts";
import { snapshotFolder } from "../store/record-copy.ts";
import type { SessionRecord, SnapshotRecord } from "../store/store.ts";
import { type Layered, layersOf, type StoredStorage } from "../store/templates.ts";
import { readCompressed, writeCompressed } from "./files.ts";
import { describeSnapshot, SNAPSHOT_FILES, snapshotFile } from "./records.ts";

const MANIFEST = "snapshot.json";
const Commit = v.pipe(v.string(), v.regex(/^[\da-f]{40,64}$/));
const Relative = v.pipe(
  v.string(),
  v.check((path) => !path.startsWith("/") && !path.split("/").includes("..")),
);

/** Users keep these in their buckets: add only optional fields. Variables stay behind, as they may be secret. */
const Manifest = v.object({
  version: v.literal(1),
  ...SavedSnapshot.entries,
  baseKey: v.pipe(v.string(), v.regex(/^bases\/\w+\.tar\.zst$/)),
  /** Of each file, and of the base. */
  sha256: v.record(v.string(), v.string()),
  source: v.object({
    base: Commit,
    start: v.optional(Commit),
    given: v.optional(v.array(Commit)),
    uncommitted: v.optional(v.boolean()),
    excluded: v.array(Relative),
    absent: v.optional(Strings),
    workdir: v.optional(Relative),
    origin: v.optional(v.object({ commit: Commit, prefix: Relative })),
  }),
  terms: v.pick(CreateSandbox, ["environment", "network", "egressPolicy", "setup", "services", "backend"]),
  sessions: v.array(v.looseObject({ sessionId: v.string() })),
  profileFiles: v.optional(v.array(Relative)),
});
type Manifest = v.InferOutput<typeof Manifest>;

const secretName = ({ bucket, accessKeyId }: StoredStorage): string => `bucket ${bucket} ${accessKeyId}`;

async function sha256Of(path: string): Promise<string> {
  const hasher = new Bun.SHA256();
  for await (const bytes of Bun.file(path).stream()) hasher.update(bytes);
  return hasher.digest("hex");
}

export class Bucket {
  private readonly client: Bun.S3Client;
  private readonly stored: StoredStorage;

  constructor(
    private readonly context: HomeContext,
    private readonly storage: Storage,
  ) {
    if (context.remote) {
      const cause = "the server would have to keep its key, and reach whatever address you name";
      throw new TangleError("FORBIDDEN", "A bucket of your own cannot be used through a server", { cause });
    }
    const { credentials, ...place } = storage;
    const { type, bucket, region = type === "s3" ? "us-east-1" : "auto" } = place;
    const usual = type === "gcs" ? "https://storage.googleapis.com" : `https://s3.${region}.amazonaws.com`;
    this.client = new Bun.S3Client({ ...credentials, bucket, region, endpoint: place.endpoint ?? usual });
    this.stored = { ...place, accessKeyId: credentials.accessKeyId };
  }

  static async open(context: HomeContext, stored: StoredStorage): Promise<Bucket> {
    const { accessKeyId, ...place } = stored;
    const secretAccessKey = await secretStoreOf(context).get(secretName(stored));
    return new Bucket(context, { ...place, credentials: { accessKeyId, secretAccessKey } });
  }

  /** Tries the key, and keeps it with the user's other secrets. What it returns holds no secret. */
  async remember(): Promise<StoredStorage> {
    await this.reach(() => this.client.list({ prefix: this.key(""), maxKeys: 1 }));
    await secretStoreOf(this.context).set(secretName(this.stored), this.storage.credentials.secretAccessKey);
    return this.stored;
  }

  async list(): Promise<SavedSnapshot[]> {
    const found = (await this.manifests()).map((manifest) => v.parse(SavedSnapshot, manifest));
    return found.sort((a, b) => a.createdAt.localeCompare(b.createdAt));
  }

  /** Returns where it is. */
  async upload(record: SnapshotRecord): Promise<string> {
    const { home } = this.context;
    const { id, sandboxId, template, sessions, fields } = record;
    const { snapshot, dependencies, environment, network, setup, services } = template;
    const baseKey = `bases/${cacheKey([sandboxId, layersOf(template).map((layer) => basename(layer))])}.tar.zst`;
    const sha256: Manifest["sha256"] = { base: await this.uploadBase(baseKey, template) };
    try {
      for (const name of SNAPSHOT_FILES)
        sha256[name] = await this.put(`snapshots/${id}/${name}`, snapshotFile(home, id, name));
    } catch (thrown) {
      await this.delete(id).catch(() => {});
      throw thrown;
    }
    const location = `s3://${this.storage.bucket}/${this.key(`snapshots/${id}`)}`;
    const manifest = v.parse(Manifest, {
      version: 1,
      ...describeSnapshot(record),
      location,
      baseKey,
      sha256,
      sessions,
      profileFiles: fields.profileFiles,
      source: { ...snapshot, excluded: [...snapshot.excluded, ...dependencies.excluded] },
      terms: { environment, network, egressPolicy: network.policy, setup, services, backend: fields.backend },
    });
    await this.reach(() => this.client.write(this.key(`snapshots/${id}/${MANIFEST}`), JSON.stringify(manifest)));
    return location;
  }

  async download(id: string): Promise<SnapshotRecord | undefined> {
    const manifest = /^snap_\w+$/.test(id) ? await this.manifestAt(this.key(`snapshots/${id}/${MANIFEST}`)) : undefined;
    if (!manifest) return undefined;
    const { home, store, signal } = this.context;
    const { sha256, source, baseKey, sandboxId, createdAt, sizeBytes, tags, location, profileFiles } = manifest;
    const { backend, network: rule, egressPolicy: policy, ...terms } = manifest.terms;
    const network = { ...(rule ?? { mode: "public" as const, allowHosts: [] }), policy };
    const [build, key] = [builder(store.folders, signal), cacheKey(sha256.base)];
    const layer = await build(layerPath(home, `source-${key}`), (draft) =>
      store.folders.withDraft(dirname(draft), async (scratch) => {
        await this.get(baseKey, join(scratch, "base"), sha256.base);
        await unpackTree(readCompressed(join(scratch, "base")), draft, { owner: sandboxOwner, signal });
      }),
    );
    const gitStore = await build(storePath(home, key), (draft) => fillStore(draft, gitDirOf(layer), source.base));
    await build(snapshotFolder(home, id), async (draft) => {
      for (const name of SNAPSHOT_FILES) await this.get(`snapshots/${id}/${name}`, join(draft, name), sha256[name]);
    });
    const snapshot = { ...source, id: key, layers: [layer], store: gitStore };
    const template = { ...terms, network, snapshot, resources: {}, env: {}, dependencies: { excluded: [] } };
    return store.snapshots.put({
      ...{ id, sandboxId, sandboxName: sandboxId, createdAt, sizeBytes, tags, location, template },
      fields: { backend, profileFiles, storage: await this.remember() },
      sessions: manifest.sessions as unknown as SessionRecord[],
    });
  }

  async delete(id: string): Promise<void> {
    const { baseKey } = (await this.manifestAt(this.key(`snapshots/${id}/${MANIFEST}`))) ?? {};
    const remove = (path: string): Promise<void> => this.reach(() => this.client.delete(this.key(path)));
    for (const name of [MANIFEST, ...SNAPSHOT_FILES]) await remove(`snapshots/${id}/${name}`);
    if (!baseKey || (await this.manifests()).some((other) => other.baseKey === baseKey)) return;
    for (const path of [`${baseKey}.sha256`, baseKey]) await remove(path);
  }

  private key(path: string): string {
    return posix.join(this.storage.prefix?.replace(/^\/+/, "") ?? "", path).replace(/^\.$/, "");
  }

  private reach<T>(request: () => Promise<T>): Promise<T> {
    this.context.signal.throwIfAborted();
    return Promise.try(request).catch((thrown) => {
      if (thrown instanceof TangleError) throw thrown;
      const isRefusal = /AccessDenied|InvalidAccessKeyId|Signature/.test(errnoOf(thrown) ?? "");
      const advice = {
        cause: `${messageOf(thrown)} (${errnoOf(thrown) ?? "no code"})`,
        nextStep: "Check the --storage flags, and that the bucket exists.",
      };
      throw new TangleError(
        isRefusal ? "UNAUTHORIZED" : "UNAVAILABLE",
        `The bucket ${this.storage.bucket} cannot be used`,
        advice,
      );
    });
  }

  private readText(key: string): Promise<string | undefined> {
    const reading = (): Promise<string> => this.client.file(key).text();
    return this.reach(() =>
      reading().catch((thrown) => (errnoOf(thrown) === "NoSuchKey" ? undefined : Promise.reject(thrown))),
    );
  }

  private async manifestAt(key: string): Promise<Manifest | undefined> {
    const text = await this.readText(key);
    return text
      ? validate(Manifest, JSON.parse(text), "FILE_INVALID", `${key} is no snapshot that this version reads`)
      : undefined;
  }

  private async manifests(): Promise<Manifest[]> {
    const keys: string[] = [];
    let continuationToken: string | undefined;
    do {
      const page = await this.reach(() => this.client.list({ prefix: this.key("snapshots/"), continuationToken }));
      keys.push(...(page.contents ?? []).map(({ key }) => key).filter((key) => basename(key) === MANIFEST));
      continuationToken = page.isTruncated ? page.nextContinuationToken : undefined;
    } while (continuationToken);
    return (await Promise.all(keys.map((key) => this.manifestAt(key)))).flatMap((manifest) => manifest ?? []);
  }

  private async uploadBase(key: string, template: Layered): Promise<string> {
    const { home, store, signal } = this.context;
    const known = await this.readText(this.key(`${key}.sha256`));
    if (known) return known;
    const parts = PARTS.flatMap((under) =>
      foldersToCopy(layersOf(template), under).map((folder) => ({ ...folder, under })),
    );
    const sha256 = await store.folders.withDraft(join(home, "tmp"), async (draft) => {
      await writeCompressed(join(draft, "base"), packTrees(parts, signal));
      return this.put(key, join(draft, "base"));
    });
    await this.reach(() => this.client.write(this.key(`${key}.sha256`), sha256));
    return sha256;
  }

  private async put(path: string, file: string): Promise<string> {
    await this.reach(() => this.client.write(this.key(path), Bun.file(file)));
    return sha256Of(file);
  }

  private async get(path: string, file: string, sha256: string | undefined): Promise<void> {
    await this.reach(() =>
      pipeline(this.client.file(this.key(path)).stream(), createWriteStream(file, { mode: 0o600 })),
    );
    if ((await sha256Of(file)) === sha256) return;
    throw new TangleError("FILE_INVALID", `${this.key(path)} in the bucket is damaged`, {
      cause: "its checksum differs",
    });
  }
}
