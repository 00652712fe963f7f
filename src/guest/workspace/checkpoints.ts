// Checkpoints between an agent's steps. Each is a commit on the base, in our own repository.
import type { Checkpoint } from "../../channel/capture.ts";
import { type Layout, MAX_LEFT_OUT, type RequestOf } from "../../channel/protocol.ts";
import type { Stream } from "../../channel/stream.ts";
import { MIB } from "../../limits/machine.ts";
import { type Edits, packRevisions, sameVersion } from "../../workspace/git/objects.ts";
import { asLines, linesOf, runGit } from "../../workspace/git/run.ts";
import { type AgentHistory, historyStamp } from "./agent-history.ts";
import { bytesIn } from "./overflow.ts";
import { privateGitDir, type ReadRequest, WorkspaceReader } from "./reader.ts";

/** Keeping more than this at every step could fill the sandbox's disk. */
const MAX_STEP_BYTES = 64 * MIB;

interface Taken {
  edits: Edits;
  tree: string;
  commit: string;
}

class Checkpoints implements AsyncDisposable {
  private reader?: WorkspaceReader;
  private history?: { stamp: string; value: AgentHistory };
  private last?: Taken;

  constructor(private readonly request: ReadRequest) {}

  async [Symbol.asyncDispose](): Promise<void> {
    const { reader } = this;
    [this.reader, this.history] = [undefined, undefined];
    await reader?.[Symbol.asyncDispose]();
  }

  /** One that fails must not end the turn. The agent may have been moving files, so the next starts afresh. */
  take(asOfMs: number): Promise<Checkpoint> {
    return this.read(asOfMs).catch(async () => {
      await this[Symbol.asyncDispose]();
      return {};
    });
  }

  private async read(asOfMs: number): Promise<Checkpoint> {
    this.reader ??= new WorkspaceReader(this.request);
    const { reader } = this;
    if (!(await reader.open())) return {};
    const stamp = historyStamp(reader.agentGitDir);
    const refresh = async (): Promise<AgentHistory> => {
      this.history = { stamp, value: await reader.history() };
      return this.history.value;
    };
    // The files come first, as the next step may begin at any moment.
    const before = this.history?.value ?? (await refresh());
    let found = await this.editsAsOf(reader, before, asOfMs);
    if (found && this.history?.stamp !== stamp) {
      const history = await refresh();
      const { edits } = found;
      const isCovered = [...history.tracked].every((path) => edits.has(path) || before.tracked.has(path));
      if (!isCovered) found = await this.editsAsOf(reader, history, asOfMs);
    }
    if (!found) return {};

    const { edits, isLate } = found;
    const earlier = this.last?.edits ?? edits;
    const differs = (path: string): boolean =>
      edits.has(path) !== earlier.has(path) || !sameVersion(edits.get(path), earlier.get(path));
    const changed = [...new Set([...edits.keys(), ...earlier.keys()])].filter(differs).sort();
    if (!this.last || changed.length > 0) this.last = await this.commit(reader, edits, changed);
    return {
      commit: this.last.commit,
      changed: { count: changed.length, names: changed.slice(0, MAX_LEFT_OUT) },
      isLate,
    };
  }

  /** A file that has been written since then stays as the last checkpoint has it. */
  private async editsAsOf(
    reader: WorkspaceReader,
    history: AgentHistory,
    asOfMs: number,
  ): Promise<{ edits: Edits; isLate: boolean } | undefined> {
    const survey = await reader.survey(history);
    const { files = [], late = [] } = Object.groupBy(survey.files, ({ stats }) =>
      stats.ctimeMs > asOfMs ? "late" : "files",
    );
    if (bytesIn(reader.unread(files)) > MAX_STEP_BYTES) return undefined;
    const edits = await reader.edits({ ...survey, files }, history);
    for (const { path } of late) if (this.last?.edits.has(path)) edits.set(path, this.last.edits.get(path));
    return { edits, isLate: survey.changedAtMs > asOfMs };
  }

  private async commit({ objects, tree: baseTree }: WorkspaceReader, edits: Edits, changed: string[]): Promise<Taken> {
    const { base } = this.request;
    const since: Edits = new Map();
    for (const path of changed)
      since.set(path, edits.has(path) ? edits.get(path) : await objects.findFile(baseTree, path));
    const tree = await (this.last ? objects.edit(this.last.tree, since) : objects.edit(baseTree, edits));
    const message = "Add the agent's work so far";
    return {
      edits,
      tree,
      commit: tree === baseTree ? base : objects.commit({ tree, parents: [base], message, timeMs: Date.now() }),
    };
  }
}

export async function serveCheckpoints(request: ReadRequest, stream: Stream): Promise<void> {
  await using checkpoints = new Checkpoints(request);
  let answered: Promise<void> = Promise.resolve();
  try {
    while (await stream.next()) {
      const askedAtMs = Date.now() + 1;
      answered = answered.then(async () => stream.send(await checkpoints.take(askedAtMs))).catch(() => {});
    }
  } finally {
    await answered;
  }
}

export async function* packCheckpoints({
  home,
  base,
  commits,
}: RequestOf<"pack-checkpoints"> & Layout): AsyncGenerator<Uint8Array> {
  const git = { gitDir: privateGitDir(home) };
  const found = linesOf(await runGit(git, ["cat-file", "--batch-check=%(objectname)"], asLines(commits)));
  yield* packRevisions(git, [...found.filter((line) => !line.endsWith("missing")), `^${base}`]);
}
