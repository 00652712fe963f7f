// Moves files in and out of the sandbox over the channel. Each part is loaded on first use, so that an idle guest stays small.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { FILLED_MARK, type GuestRequest, type Layout } from "../channel/protocol.ts";
import type { Stream } from "../channel/stream.ts";

const archive = () => import("../workspace/tree/archive.ts");
const capture = () => import("./workspace/capture.ts");
const changedFiles = () => import("./changed-files.ts");
const parts = () => import("./parts.ts");
const checkpoints = () => import("./workspace/checkpoints.ts");

export async function serveWorkspace(request: GuestRequest, stream: Stream, layout: Layout): Promise<void> {
  const { home } = layout;
  switch (request.op) {
    case "capture": {
      const captured = await (await capture()).captureWorkspace({ ...request, ...layout });
      if ("needsBase" in captured) return stream.send(captured);
      const { pack, ...answer } = captured;
      await stream.send(answer);
      return answer.result === request.base ? undefined : stream.writeAll(pack);
    }
    case "checkpoints":
      return (await checkpoints()).serveCheckpoints({ ...request, ...layout }, stream);
    case "pack-checkpoints":
      return stream.writeAll((await checkpoints()).packCheckpoints({ ...request, ...layout }));
    case "save-worktrees":
      return (await import("./workspace/worktrees.ts")).saveTemporaryWorktrees({ ...request, ...layout });
    case "unpack":
      return (await archive()).unpackTree(stream.bytes(), layout[request.into], { only: request.only });
    case "list-part":
      return stream.writeJson(await (await parts()).listPart(request.part, layout));
    case "pack-paths":
      return (await parts()).packPaths(request.part, layout, stream);
    case "remove-paths":
      return (await parts()).removePaths(request.part, layout, stream);
    case "mark-filled":
      mkdirSync(dirname(join(home, FILLED_MARK)), { recursive: true });
      return writeFileSync(join(home, FILLED_MARK), "");
    case "unpack-changed":
      return (await changedFiles()).unpackChanged(layout[request.part], request.baseline, stream.bytes());
    case "pack-changed":
      return stream.writeAll((await changedFiles()).packChanged(layout[request.part], request.baseline));
    case "pack-home":
      return stream.writeAll((await archive()).packTree(home, [request.path]));
    case "receive-pack":
      return (await capture()).receivePack(home, stream.bytes());
    case "restore":
      return (await import("./workspace/restore.ts")).restoreWorkspace({ ...request, ...layout, pack: stream.bytes() });
    case "pack-installed": {
      const { packInstalled } = await import("./workspace/installed.ts");
      const { tar, ...answer } = await packInstalled({ ...request, ...layout });
      await stream.send(answer);
      return stream.writeAll(tar);
    }
  }
}
