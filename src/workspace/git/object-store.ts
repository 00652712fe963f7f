// Reads and writes single objects. Git edits a tree only through an index of all its files, so its cost follows the
// repository's size. Here it follows the edit's.
import { existsSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { decodeName, encodeName, nameOf, parentOf } from "../tree/paths.ts";
import { type Edits, MODE, sameVersion, type Version } from "./objects.ts";
import { formatOf, type ObjectFormat } from "./repository.ts";
import { type Git, GitError } from "./run.ts";
import { GitSession } from "./session.ts";

export type Listing = ReadonlyMap<string, Version>;

/** Who commits in a workspace, unless the agent says otherwise. */
export const COMMITTER = { name: "Tangle agent", email: "agent@tangle.invalid" } as const;

export interface NewCommit {
  tree: string;
  parents: readonly string[];
  /** Commits of the user's whose work it took in. A branch gets them as parents. */
  merged?: readonly string[];
  message: string;
  /** Given, not read from the clock, so that the same work gets the same id. */
  timeMs: number;
}

const NEWLINE = 10;
const EMPTY: Listing = new Map();

/** `node:zlib` would take longer to load than a step's objects take to write. */
function zlibOf(bytes: Buffer<ArrayBuffer>): Buffer {
  const checksum = Buffer.alloc(4);
  checksum.writeUInt32BE(Bun.hash.adler32(bytes));
  return Buffer.concat([Buffer.of(0x78, 1), Bun.deflateSync(bytes, { level: 1 }), checksum]);
}

function parseTree(bytes: Buffer, idBytes: number): Listing {
  const entries = new Map<string, Version>();
  for (let at = 0; at < bytes.length; ) {
    const [space, end] = [bytes.indexOf(" ", at), bytes.indexOf(0, at)];
    const mode = bytes.toString("latin1", at, space).padStart(6, "0");
    at = end + 1 + idBytes;
    entries.set(decodeName(bytes.subarray(space + 1, end)), { mode, id: bytes.toString("hex", end + 1, at) });
  }
  return entries;
}

/** An entry's bytes and its place, made once. */
const rows = new WeakMap<Version, { name: string; key: string; text: string }>();

function rowOf(name: string, version: Version): { key: string; text: string } {
  const known = rows.get(version);
  if (known?.name === name) return known;
  const { mode, id } = version;
  const bytes = /^[ -~]*$/.test(name) ? name : encodeName(name).toString("latin1");
  const text = `${mode.replace(/^0/, "")} ${bytes}\0${Buffer.from(id, "hex").toString("latin1")}`;
  // Git sorts by bytes, and a folder as if its name ended in a slash.
  const row = { name, key: mode === MODE.tree ? `${bytes}/` : bytes, text };
  rows.set(version, row);
  return row;
}

function treeBytes(listing: Listing): Buffer {
  const sorted = Array.from(listing, ([name, version]) => rowOf(name, version)).sort((a, b) =>
    a.key < b.key ? -1 : 1,
  );
  return Buffer.from(sorted.map(({ text }) => text).join(""), "latin1");
}

export class ObjectStore implements AsyncDisposable {
  private readonly reader: GitSession;
  private readonly folder: string;
  private readonly listings = new Map<string, Promise<Listing>>();
  private readonly written = new Set<string>();

  constructor(
    readonly git: Git,
    private readonly format: ObjectFormat,
  ) {
    this.reader = new GitSession(git, ["cat-file", "--batch=%(objectsize)"]);
    this.folder = git.env?.GIT_OBJECT_DIRECTORY ?? join(git.gitDir ?? "", "objects");
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.reader[Symbol.asyncDispose]();
  }

  private read(id: string): Promise<Buffer> {
    return this.reader.ask(`${id}\n`, async (answers) => {
      const size = Number(await answers.until(NEWLINE));
      if (Number.isNaN(size)) throw new GitError("cat-file", 1, `Object ${id} is missing.`);
      return (await answers.bytes(size + 1)).subarray(0, -1);
    });
  }

  async readCommit(id: string): Promise<{ tree: string; timeMs: number }> {
    const text = (await this.read(id)).toString("latin1");
    const seconds = /^committer .* (\d+) [+-]\d+$/m.exec(text)?.[1];
    return { tree: text.slice("tree ".length, text.indexOf("\n")), timeMs: Number(seconds ?? 0) * 1000 };
  }

  /** What is directly in a folder of the tree. Nothing, if there is no such folder. */
  async list(tree: string | undefined, folder = ""): Promise<Listing> {
    if (!tree) return EMPTY;
    if (folder) {
      const version = await this.find(tree, folder);
      return this.list(version?.mode === MODE.tree ? version.id : undefined);
    }
    const listing = this.listings.get(tree) ?? this.read(tree).then((bytes) => parseTree(bytes, tree.length / 2));
    this.listings.set(tree, listing);
    return listing;
  }

  async find(tree: string, path: string): Promise<Version | undefined> {
    return (await this.list(tree, parentOf(path))).get(nameOf(path));
  }

  /** As `find`, but a folder counts as nothing. */
  async findFile(tree: string, path: string): Promise<Version | undefined> {
    const version = await this.find(tree, path);
    return version?.mode === MODE.tree ? undefined : version;
  }

  /** An object that comes out as `unless` is there already, and is not written. */
  write(type: "blob" | "tree" | "commit", content: Uint8Array, unless?: string): string {
    const bytes = Buffer.concat([Buffer.from(`${type} ${content.length}\0`), content]);
    const id = Bun.CryptoHasher.hash(this.format, bytes, "hex");
    const file = join(this.folder, id.slice(0, 2), id.slice(2));
    if (id === unless || existsSync(file)) return id;
    const partial = join(this.folder, `tmp_obj_${crypto.randomUUID()}`);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(partial, zlibOf(bytes), { mode: 0o444 });
    renameSync(partial, file);
    return id;
  }

  commit({ tree, parents, merged = [], message, timeMs }: NewCommit): string {
    const who = `${COMMITTER.name} <${COMMITTER.email}> ${Math.max(0, Math.floor(timeMs / 1000))} +0000`;
    const headers = [`tree ${tree}`, ...parents.map((id) => `parent ${id}`), `author ${who}`, `committer ${who}`];
    headers.push(...merged.map((id) => `merged ${id}`));
    return this.write("commit", encodeName(`${headers.join("\n")}\n\n${message}\n`));
  }

  /** A tree like `tree` but for the edits. A file and a folder may trade places. */
  async edit(tree: string | undefined, edits: Edits): Promise<string> {
    return (await this.editFolder(tree, [...edits])) ?? this.write("tree", Buffer.of());
  }

  /** Undefined if nothing is left in it. */
  private async editFolder(
    tree: string | undefined,
    edits: [path: string, version: Version | undefined][],
  ): Promise<string | undefined> {
    const before = await this.list(tree);
    const listing = new Map(before);
    const byName = Map.groupBy(edits, ([path]) => path.split("/", 1)[0] as string);
    const editEntry = async ([name, group]: [string, typeof edits]): Promise<void> => {
      const [own, old] = [group.find(([path]) => path === name), before.get(name)];
      const inner = group.flatMap(([path, to]): typeof edits =>
        path === name ? [] : [[path.slice(name.length + 1), to]],
      );
      const wasFolder = old?.mode === MODE.tree;
      let version = own?.[1];
      if (!version) {
        const id = await this.editFolder(wasFolder ? old.id : undefined, inner);
        version = id ? { mode: MODE.tree, id } : own || wasFolder ? undefined : old;
      }
      if (version) listing.set(name, version);
      else listing.delete(name);
    };
    await Promise.all([...byName].map(editEntry));
    if (listing.size === 0) return undefined;
    if ([...byName.keys()].every((name) => sameVersion(before.get(name), listing.get(name)))) return tree;
    const id = this.write("tree", treeBytes(listing));
    // A long turn would otherwise hold every version of each folder.
    if (tree && this.written.delete(tree)) this.listings.delete(tree);
    this.written.add(id);
    this.listings.set(id, Promise.resolve(listing));
    return id;
  }
}

/** A commit on `parent` with these edits, or `parent` itself if they change nothing. */
export async function commitEdits(
  git: Git,
  parent: string,
  edits: Edits,
  { message, timeMs }: Pick<NewCommit, "message" | "timeMs">,
): Promise<string> {
  if (edits.size === 0) return parent;
  await using objects = new ObjectStore(git, formatOf(parent));
  const before = (await objects.readCommit(parent)).tree;
  const tree = await objects.edit(before, edits);
  return tree === before ? parent : objects.commit({ tree, parents: [parent], message, timeMs });
}
