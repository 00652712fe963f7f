// Real git in temporary folders. A "sandbox" is a copy of a snapshot's layers.
import { afterAll } from "bun:test";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { ensurePrivateCopy } from "../../src/drivers/private-copy.ts";
import { workspaceBaseOf } from "../../src/engine/sandboxes/capture.ts";
import { openStore } from "../../src/engine/store/open.ts";
import { captureWorkspace, receivePack } from "../../src/guest/workspace/capture.ts";
import { restoreWorkspace } from "../../src/guest/workspace/restore.ts";
import { undoLastApply } from "../../src/workspace/apply/undo.ts";
import { applyToWorkingTree } from "../../src/workspace/apply/working-tree.ts";
import { applyToBranch } from "../../src/workspace/branch/branch.ts";
import { basePack, packFor, packForApply, receiveChanges } from "../../src/workspace/changes/store.ts";
import { withWholeLayer } from "../../src/workspace/snapshot/layers.ts";
import { takeSnapshot } from "../../src/workspace/snapshot/snapshot.ts";
import { onDisk } from "../../src/workspace/tree/paths.ts";
import { removeTree } from "../../src/workspace/tree/remove.ts";
import { walkTree } from "../../src/workspace/tree/walk.ts";

/** Text or bytes make a file, null removes, and the objects make a link or an executable. */
export type Files = Record<string, string | Uint8Array | null | { link: string } | { run: string }>;

/** Someone else, where we may give files away. */
export const owner = { uid: process.getuid() || 4321, gid: process.getgid() || 4321 };
/** A byte that is not UTF-8, where file systems allow one in a name. */
export const ODD_BYTE = process.platform === "linux" ? "\udce9" : "é";

export function write(root, files: Files) {
  for (const [path, content] of Object.entries(files)) {
    const file = join(root, path);
    const link = typeof content === "object" && content?.link;
    if (content === null || link) fs.rmSync(file, { recursive: true, force: true });
    if (content === null) continue;
    fs.mkdirSync(dirname(file), { recursive: true });
    if (link) fs.symlinkSync(link, file);
    else fs.writeFileSync(file, content.run ?? content);
    if (content.run !== undefined) fs.chmodSync(file, 0o755);
  }
  return root;
}

export const read = (root, path) => fs.readFileSync(join(root, path), "utf8");
export const has = (root, path) => fs.lstatSync(join(root, path), { throwIfNoEntry: false }) !== undefined;
export const lines = (edits = {}) => Array.from({ length: 20 }, (_, at) => `${edits[at] ?? `line ${at}`}\n`).join("");

export function git(cwd, ...args) {
  const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1", GIT_OPTIONAL_LOCKS: "0" };
  const settings = ["user.name=Ada", "user.email=ada@example.com", "protocol.file.allow=always", "gc.auto=0"];
  const run = Bun.spawnSync(["git", ...settings.flatMap((setting) => ["-c", setting]), ...args], { cwd, env });
  if (run.exitCode !== 0) throw new Error(`git ${args.join(" ")}: ${run.stderr}`);
  return run.stdout.toString().trimEnd();
}

export function commit(root, files: Files, message = "Change") {
  write(root, files);
  git(root, "add", "-A");
  git(root, "commit", "-q", "--allow-empty", "-m", message);
  return git(root, "rev-parse", "HEAD");
}

/** Every file and link, with its content and whether it is executable. */
export async function contents(root, { withGit = false } = {}) {
  const found = {};
  for await (const { path, stats } of walkTree(root, { skip: (at) => !withGit && /(^|\/)\.git$/.test(at) })) {
    const file = onDisk(root, path);
    if (stats.isSymbolicLink()) found[path] = `-> ${fs.readlinkSync(file)}`;
    else if (stats.isFile()) found[path] = `${stats.mode & 0o100 ? "(x) " : ""}${fs.readFileSync(file, "latin1")}`;
  }
  return found;
}

export const failure = (promise) =>
  promise.then(
    () => Promise.reject(new Error("It did not fail.")),
    (error) => error,
  );

/** Call once in a test file. */
export function useFolders() {
  const top = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "tangle-workspace-")));
  afterAll(() => removeTree(top), 60_000);
  const folder = (files: Files = {}) => write(fs.mkdtempSync(join(top, "f")), files);
  const home = folder();
  const caller = { HOME: folder(), PATH: process.env.PATH };

  function repo(files: Files, ...initFlags) {
    const root = folder();
    git(root, "init", "-q", "-b", "trunk", ...initFlags);
    commit(root, files, "First");
    return root;
  }

  const { folders } = openStore(home);
  const latest = new Map();
  const snapshotOf = (source, options = {}) =>
    takeSnapshot({ home, folders, latest, source, include: [], caller, ...options });

  async function open(snapshot) {
    const layers = [...snapshot.layers, ...withWholeLayer(snapshot.dependencyLayer)];
    const root = await ensurePrivateCopy({ dir: folder(), layers });
    const dir = join(root, "workspace");
    const base = workspaceBaseOf({ template: { snapshot, dependencies: { excluded: [] } } });
    const request = { ...base, workspace: dir, home: join(root, "home"), given: snapshot.given };
    const capture = () => captureWorkspace(request);
    async function changes() {
      const first = await capture();
      if (first.needsBase) await receivePack(request.home, basePack(snapshot));
      const captured = first.needsBase ? await capture() : first;
      return { ...(await receiveChanges(snapshot, captured)), untracked: captured.untracked };
    }
    async function apply(options = {}) {
      const made = { ...(await changes()), id: "chg", workId: root };
      const download = async (applied) => packForApply(snapshot, { ...made, applied });
      return applyToWorkingTree({ changes: made, home, target: snapshot.sourcePath, download, ...options });
    }
    async function branch(name, { target = snapshot.sourcePath } = {}) {
      const made = await changes();
      const written = await applyToBranch({
        changes: made,
        pack: packForApply(snapshot, made),
        target,
        branch: name,
        home,
        about: { lineage: dir, turns: [], carried: [] },
      });
      // No identity is set here.
      return { ...written, notes: written.notes.filter((note) => !note.includes("no user.name")) };
    }
    return {
      snapshot,
      dir,
      request,
      restore: (commit, head?) => restoreWorkspace({ ...request, commit, head, pack: packFor(snapshot, commit) }),
      capture,
      changes,
      paths: async () => (await changes()).files.map(({ path }) => path),
      apply,
      branch,
    };
  }

  const sandbox = async (source, options = {}) => open(await snapshotOf(source, options));
  const undo = (folder, options = {}) => undoLastApply({ folder, home, markUnapplied: async () => true, ...options });
  return { home, caller, folder, repo, snapshotOf, open, sandbox, undo };
}
