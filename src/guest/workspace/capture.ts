// Turns a workspace into a commit on its base.
import type { LeftOut } from "../../channel/capture.ts";
import type { Layout, RequestOf } from "../../channel/protocol.ts";
import type { Capture } from "../../workspace/changes/store.ts";
import { packRevisions, storePack } from "../../workspace/git/objects.ts";
import { ignoreGitError } from "../../workspace/git/run.ts";
import { ancestorsOf } from "../../workspace/tree/paths.ts";
import { statAt } from "../../workspace/tree/walk.ts";
import { describeRewrite } from "./agent-history.ts";
import { commitLeftovers } from "./agent-repository.ts";
import { findLeftOut } from "./left-out.ts";
import { overflowingFiles } from "./overflow.ts";
import { privateGitDir, WorkspaceReader } from "./reader.ts";

export type CaptureRequest = RequestOf<"capture"> & Layout;
type CaptureResponse = (Capture & { untracked: string[]; leftOut: LeftOut }) | { needsBase: true };

export async function captureWorkspace(request: CaptureRequest): Promise<CaptureResponse> {
  const { base, known, overflowBytes } = request;
  await using reader = new WorkspaceReader(request);
  if (!(await reader.open())) return { needsBase: true };
  const { git, objects } = reader;
  const history = await reader.history(overflowBytes);
  const { head } = history;
  const survey = await reader.survey(history);
  const overflow = new Set(overflowingFiles(survey.files, overflowBytes));
  const files = survey.files.filter(({ path }) => !overflow.has(path));
  const edits = await reader.edits({ ...survey, files }, history);
  const tree = await objects.edit(reader.tree, edits);
  const isBehindLink = (path: string): boolean =>
    ancestorsOf(path).some((at) => !statAt(request.workspace, at)?.isDirectory());
  const changed = files.filter(({ path }) => edits.has(path));
  const squash = history.isRewritten ? await describeRewrite(git, reader.agentGitDir, request.given) : undefined;
  const result = await commitLeftovers(objects, head, tree, changed, squash);
  const untracked = [...edits.keys()].filter(
    (path) => !edits.get(path) && statAt(request.workspace, path)?.isFile() && !isBehindLink(path),
  );
  const leftOut = await findLeftOut(reader, request, {
    tree,
    edits,
    survey,
    staged: history.staged,
    overflow: [...overflow],
  });

  // Git leaves out of a pack only what the parents of its commits have, so one more is made, with both as parents.
  const isKnown = known !== undefined && known !== result && (await objects.readCommit(known).catch(ignoreGitError));
  const wanted = isKnown
    ? [objects.commit({ tree, parents: [result, known], message: "", timeMs: 0 }), `^${known}`]
    : [result];
  return { result, head, untracked, leftOut, pack: packRevisions(git, [...wanted, `^${base}`]) };
}

/** Stores the base's objects, after a capture has asked for them. */
export const receivePack = (home: string, pack: AsyncIterable<Uint8Array>): Promise<void> =>
  storePack({ gitDir: privateGitDir(home) }, pack);
