// Reads a workspace as edits to its base, into a repository of our own that only borrows the agent's objects.
import { chmodSync, existsSync, readFileSync, readlinkSync, type Stats } from "node:fs";
import { join } from "node:path";
import { tryRead } from "../../base/try-read.ts";
import { FILLED_MARK, type Layout, type WorkspaceBase } from "../../channel/protocol.ts";
import { MAX_POINTER_BYTES, pointedAt } from "../../workspace/git/lfs.ts";
import { ObjectStore } from "../../workspace/git/object-store.ts";
import { type Edits, fileMode, isRegular, MODE, sameVersion, type Version } from "../../workspace/git/objects.ts";
import { formatOf, initRepository, type Repository } from "../../workspace/git/repository.ts";
import { gitOutput, ignoreGitError } from "../../workspace/git/run.ts";
import { storeFiles } from "../../workspace/git/stage.ts";
import { toolOutputRoot } from "../../workspace/git/tool-output.ts";
import { ancestorsOf, childOf, onDisk, within } from "../../workspace/tree/paths.ts";
import { CLOCK_TICK_MS } from "../../workspace/tree/stamp.ts";
import { statAt, type TreeEntry } from "../../workspace/tree/walk.ts";
import { type AgentHistory, readAgentHistory, sparseAbsentPaths } from "./agent-history.ts";
import { scratchIn } from "./agent-repository.ts";
import { IgnoreRules } from "./ignore-rules.ts";
import { type KnownLevels, type Survey, type SurveyedFile, surveyWorkspace } from "./survey.ts";
import { isPresent, listWorktrees, type Worktree } from "./worktrees.ts";

export type ReadRequest = WorkspaceBase & Layout;

/** Past these, git stores the files. */
const MAX_QUICK_FILES = 200;
const MAX_QUICK_BYTES = 1024 * 1024;
const CARRIAGE_RETURN = 13;
/** Names that git may refuse, and attributes that change a file with no carriage return. */
const DOUBTFUL_NAME = /(^|\/)\.git(?!ignore$|hub\/)|git~1|\p{Cf}/iu;
const CONVERSION = /\b(ident|working-tree-encoding)\b/;

/** What one reading leaves for the next. */
interface Memory {
  /** It holds while the objects that it names are sure to be there. */
  terms: string;
  /** Without `stats`, the file was too new to be known again by them. */
  versions: Map<string, { stats?: Stats; version: Version }>;
  rules: IgnoreRules;
  /** For each of the agent's commits, its copy on the base. */
  copies: Map<string, string>;
}
let latest: Memory | undefined;

const isSameFile = (a: Stats | undefined, b: Stats): boolean =>
  a?.ctimeMs === b.ctimeMs && a.ino === b.ino && a.size === b.size && a.mtimeMs === b.mtimeMs;

export const privateGitDir = (home: string): string => join(scratchIn(home), "capture.git");

export class WorkspaceReader implements AsyncDisposable {
  readonly git: Repository & { workTree: string };
  readonly objects: ObjectStore;
  readonly scratch: string;
  readonly agentGitDir: string;
  /** Set by `open`. */
  tree = "";
  worktrees: Worktree[] = [];
  excluded: string[] = [];
  private memory: Memory;
  private known?: { tracked: Set<string>; levels: KnownLevels };

  constructor(readonly request: ReadRequest) {
    const { workspace, home, base, start } = request;
    this.scratch = scratchIn(home);
    this.agentGitDir = join(workspace, ".git");
    this.git = { gitDir: privateGitDir(home), workTree: workspace };
    if (!existsSync(join(this.git.gitDir, "shallow"))) {
      const shallow = start ? [base, start] : [base];
      initRepository(this.git.gitDir, formatOf(base), { borrowed: join(this.agentGitDir, "objects"), shallow });
    }
    this.objects = new ObjectStore(this.git, formatOf(base));
    this.memory = this.blankMemory("");
  }

  get rules(): IgnoreRules {
    return this.memory.rules;
  }

  private blankMemory(terms: string): Memory {
    return { terms, versions: new Map(), copies: new Map(), rules: new IgnoreRules(this.git) };
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all([this.objects[Symbol.asyncDispose](), this.rules.rest()]);
  }

  /** False if the agent has removed the base from its repository. */
  async open(): Promise<boolean> {
    const { workspace, base, excluded } = this.request;
    this.tree ||= (await this.objects.readCommit(base).catch(ignoreGitError))?.tree ?? "";
    if (!this.tree) return false;
    this.worktrees = listWorktrees(workspace);
    this.excluded = [...excluded];
    // A worktree inside the workspace is another checkout, not new files.
    for (const { path } of this.worktrees.filter((one) => one.path !== one.root && isPresent(one)))
      if (!(await this.objects.find(this.tree, path))) this.excluded.push(path);
    const places = [statAt(this.git.gitDir, "shallow"), statAt(this.agentGitDir, "objects/pack")];
    const terms = JSON.stringify([workspace, this.excluded, places.map((stats) => [stats?.ino, stats?.ctimeMs])]);
    if (this.memory.terms === terms) return true;
    await this.rules.rest();
    if (latest?.terms !== terms) latest = this.blankMemory(terms);
    this.memory = latest;
    this.known = undefined;
    return true;
  }

  /** Those of the new paths that belong in no commit, even if the agent added them. */
  async unwanted(paths: readonly string[]): Promise<Set<string>> {
    const found = new Set(paths.filter(within(this.excluded)));
    for (const [root, group] of Map.groupBy(paths, toolOutputRoot)) {
      if (root !== undefined && !(await this.objects.find(this.tree, root))) for (const path of group) found.add(path);
    }
    return found;
  }

  history(overflowBytes?: number): Promise<AgentHistory> {
    const { git, objects, agentGitDir, tree, request } = this;
    const unwanted = (paths: readonly string[]): Promise<Set<string>> => this.unwanted(paths);
    return readAgentHistory(
      { ...request, git, objects, agentGitDir, tree, unwanted, overflowBytes },
      this.memory.copies,
    );
  }

  survey({ tracked }: AgentHistory): Promise<Survey> {
    if (this.known?.tracked !== tracked) this.known = { tracked, levels: new Map() };
    const { objects, rules, tree, request } = this;
    const [excluded, absent] = [new Set(this.excluded), new Set(request.absent)];
    const filledAtMs = statAt(request.home, FILLED_MARK)?.mtimeMs ?? 0;
    return surveyWorkspace({
      ...request,
      filledAtMs,
      objects,
      rules,
      tree,
      excluded,
      absent,
      tracked,
      known: this.known.levels,
    });
  }

  /** Those of the files that have changed since they were last read. */
  unread(files: readonly SurveyedFile[]): SurveyedFile[] {
    return files.filter(({ path, stats }) => !isSameFile(this.memory.versions.get(path)?.stats, stats));
  }

  /** How these files, and the lack of the missing ones, differ from the base. */
  async edits({ files, missing }: Pick<Survey, "files" | "missing">, { committed }: AgentHistory): Promise<Edits> {
    const { workspace } = this.request;
    const edits: Edits = await this.store(files);
    const sparse = missing.length + committed.length > 0 ? await sparseAbsentPaths(this.git, workspace) : new Set();
    for (const path of missing) if (!sparse.has(path) && !edits.has(path)) edits.set(path, undefined);
    for (const { path, after } of committed) {
      const stats = statAt(workspace, path);
      if (!stats && !edits.has(path)) edits.set(path, sparse.has(path) ? after : undefined);
      // As after `git rm --cached`.
      else if (!after && stats?.isFile() && (await this.rules.judge(path)) !== "wanted") edits.set(path, undefined);
    }
    return edits;
  }

  private async store(files: readonly SurveyedFile[]): Promise<Edits> {
    const { versions } = this.memory;
    const [unread, settledBeforeMs] = [this.unread(files), Date.now() - CLOCK_TICK_MS];
    const remember = ({ path, stats }: TreeEntry, version: Version | undefined): unknown =>
      version
        ? versions.set(path, { stats: stats.ctimeMs < settledBeforeMs ? stats : undefined, version })
        : versions.delete(path);
    const rest: SurveyedFile[] = [];
    for (const file of unread) {
      const version = unread.length <= MAX_QUICK_FILES ? tryRead(() => this.storeQuickly(file)) : undefined;
      if (version) remember(file, version);
      else rest.push(file);
    }
    if (rest.length > 0) {
      const earlier = new Map(rest.map(({ path, before }) => [path, before]));
      const read = () => storeFiles(this.git, this.scratch, [...earlier.keys()], earlier);
      const stored = await whileReadable(this.request.workspace, rest, read);
      for (const file of rest) remember(file, stored.get(file.path));
    }
    const edits: Edits = new Map();
    for (const file of files) {
      const version = versions.get(file.path)?.version;
      if (!sameVersion(version, file.before) && !(await this.pointsAtItself(file))) edits.set(file.path, version);
    }
    return edits;
  }

  /** Checking a Git LFS file out again leaves a pointer to the content that it had, which is no change. */
  private async pointsAtItself({ path, stats, before }: SurveyedFile): Promise<boolean> {
    const { workspace, start } = this.request;
    if (!start || !isRegular(before) || !stats.isFile() || stats.size > MAX_POINTER_BYTES) return false;
    const oid = pointedAt(tryRead(() => readFileSync(onDisk(workspace, path), "latin1")) ?? "");
    if (!oid) return false;
    const hasher = new Bun.SHA256();
    for await (const bytes of gitOutput(this.git, ["cat-file", "blob", before.id])) hasher.update(bytes);
    return hasher.digest("hex") === oid;
  }

  /** Undefined if git might store other bytes than the file has. */
  private storeQuickly({ path, stats, before }: SurveyedFile): Version | undefined {
    const { workspace } = this.request;
    if (stats.size > MAX_QUICK_BYTES || DOUBTFUL_NAME.test(path)) return undefined;
    const file = onDisk(workspace, path);
    if (stats.isSymbolicLink())
      return { mode: MODE.link, id: this.objects.write("blob", readlinkSync(file, "buffer"), before?.id) };
    const bytes = readFileSync(file);
    const attributeFiles = ["", ...ancestorsOf(path)].map((folder) => childOf(folder, ".gitattributes"));
    const converts = (at: string): boolean =>
      statAt(workspace, at)?.isFile() === true && CONVERSION.test(readFileSync(onDisk(workspace, at), "latin1"));
    if (bytes.includes(CARRIAGE_RETURN) || attributeFiles.some(converts)) return undefined;
    return { mode: fileMode(stats.mode), id: this.objects.write("blob", bytes, before?.id) };
  }
}

/** One file with mode 000 must not keep all the work from coming back. */
async function whileReadable<T>(workspace: string, files: TreeEntry[], read: () => Promise<T>): Promise<T> {
  const locked = files.filter(({ stats }) => stats.isFile() && !(stats.mode & 0o400));
  try {
    for (const { path, stats } of locked) chmodSync(onDisk(workspace, path), stats.mode | 0o400);
    return await read();
  } finally {
    for (const { path, stats } of locked) chmodSync(onDisk(workspace, path), stats.mode);
  }
}
