// Sets a workspace's files to a commit on its base, touching only those that differ.
import { rmdirSync } from "node:fs";
import { join } from "node:path";
import { TangleError } from "../../base/errors.ts";
import { tryRead } from "../../base/try-read.ts";
import type { Layout, RequestOf } from "../../channel/protocol.ts";
import { diffTrees, editIndex, storePack } from "../../workspace/git/objects.ts";
import { withIndex } from "../../workspace/git/repository.ts";
import { runGit } from "../../workspace/git/run.ts";
import { addToIndex } from "../../workspace/git/stage.ts";
import { ancestorsOf, onDisk } from "../../workspace/tree/paths.ts";
import { removeTree, withTempFolder } from "../../workspace/tree/remove.ts";
import { statAt } from "../../workspace/tree/walk.ts";
import { readRef } from "./agent-repository.ts";
import { WorkspaceReader } from "./reader.ts";

type RestoreRequest = RequestOf<"restore"> & Layout & { pack: AsyncIterable<Uint8Array> };

/** Ignored files stay, but for `remove`. */
export async function restoreWorkspace(request: RestoreRequest): Promise<void> {
  const { workspace, base, start = base, commit, head = commit, pack, remove = [] } = request;
  await using reader = new WorkspaceReader(request);
  const agent = { gitDir: reader.agentGitDir, workTree: workspace };
  await storePack(agent, pack);
  for (const path of remove) await removeTree(workspace, path);
  if (!(await reader.open())) throw new TangleError("INVALID_STATE", "The workspace's repository has lost its history");
  const history = await reader.history();
  const present = await reader.objects.edit(reader.tree, await reader.edits(await reader.survey(history), history));
  const changes = await diffTrees(reader.git, present, commit);

  for (const { path } of changes.filter(({ after }) => !after)) {
    if (!statAt(workspace, path)?.isDirectory()) await removeTree(workspace, path);
    for (const folder of ancestorsOf(path).reverse()) tryRead(() => rmdirSync(onDisk(workspace, folder)));
  }
  const written = new Map(changes.filter(({ after }) => after).map(({ path, after }) => [path, after]));
  if (written.size > 0) {
    await withTempFolder(reader.scratch, async (temp) => {
      const staging = withIndex(reader.git, join(temp, "index"));
      await editIndex(staging, written, commit);
      await runGit(staging, ["checkout-index", "--all", "--force"]);
    });
  }

  if (readRef(agent.gitDir, "HEAD") !== head || history.staged.length > 0)
    await runGit(agent, ["reset", "--mixed", "--quiet", head, "--"]);
  if (head === commit) return;
  // A file that `git add -f` brought in would drop out of the next capture if it were left untracked.
  reader.rules.forget();
  const added = (await diffTrees(reader.git, head === start ? base : head, commit))
    .filter(({ before }) => !before)
    .map(({ path }) => path);
  const verdicts = await Promise.all(added.map((path) => reader.rules.judge(path)));
  const ignored = added.filter((_, at) => verdicts[at] !== "wanted");
  if (ignored.length > 0) await addToIndex(agent, ignored);
}
