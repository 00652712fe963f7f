import { join } from "node:path";
import type { GuestRequest, Layout } from "../channel/protocol.ts";
import type { Stream } from "../channel/stream.ts";
import { packTree } from "../workspace/tree/archive.ts";
import { unpackTree } from "../workspace/tree/unpack.ts";
import { packChanged, unpackChanged } from "./changed-files.ts";
import { saveTemporaryWorktrees } from "./workspace/worktrees.ts";
import { captureWorkspace, packInstalled, receivePack, restoreWorkspace } from "./workspace.ts";

type WorkspaceRequest = Exclude<GuestRequest, { op: "hello" | "spawn" | "kill" | "which" }>;

/** Moves files in and out over the channel. Loaded on first use, so that an idle guest stays small. */
export async function serveWorkspace(request: WorkspaceRequest, stream: Stream, layout: Layout): Promise<void> {
  const { workspace, home } = layout;
  const scratch = join(home, ".tangle", "capture");
  switch (request.op) {
    case "capture": {
      const captured = await captureWorkspace({ ...request, workspace, scratch });
      if ("needsBase" in captured) return stream.send(captured);
      const { pack, ...answer } = captured;
      await stream.send(answer);
      return stream.writeAll(pack);
    }
    case "save-worktrees":
      return saveTemporaryWorktrees({ ...request, workspace, scratch }, home);
    case "unpack":
      return unpackTree(stream.bytes(), layout[request.into]);
    case "unpack-changed":
      return unpackChanged(layout[request.part], request.baseline, stream.bytes());
    case "pack-changed":
      return stream.writeAll(packChanged(layout[request.part], request.baseline));
    case "pack-home":
      return stream.writeAll(packTree(home, [request.path]));
    case "receive-pack":
      return receivePack({ scratch, pack: stream.bytes() });
    case "restore":
      return restoreWorkspace({ ...request, workspace, pack: stream.bytes() });
    case "pack-installed": {
      const { tar, ...answer } = await packInstalled({ ...request, workspace, home });
      await stream.send(answer);
      return stream.writeAll(tar);
    }
  }
}
