import { join } from "node:path";
import type { Stream } from "../contract/channel/stream.ts";
import type { GuestRequest, Layout } from "../contract/guest.ts";
import { unpackTree } from "../contract/tree/unpack.ts";
import { captureWorkspace, packInstalled, receivePack, restoreWorkspace } from "./workspace.ts";

type WorkspaceRequest = Exclude<GuestRequest, { op: "hello" | "spawn" | "kill" | "which" }>;

/** Moves files in and out over the channel. Loaded on first use, so that an idle guest stays small. */
export async function serveWorkspace(request: WorkspaceRequest, stream: Stream, layout: Layout): Promise<void> {
  const { workspace, home } = layout;
  const scratch = join(home, ".tangle", "capture");
  switch (request.op) {
    case "capture": {
      const captured = await captureWorkspace({ workspace, scratch, base: request.base, excluded: request.excluded });
      if ("needsBase" in captured) return stream.send(captured);
      await stream.send({ result: captured.result, head: captured.head });
      return stream.writeAll(captured.pack);
    }
    case "unpack":
      return unpackTree(stream.bytes(), layout[request.into]);
    case "receive-pack":
      return receivePack({ scratch, pack: stream.bytes() });
    case "restore":
      return restoreWorkspace({ workspace, commit: request.commit, pack: stream.bytes() });
    case "pack-installed": {
      const { paths, tar } = await packInstalled({ workspace, home });
      await stream.send({ paths });
      return stream.writeAll(tar);
    }
  }
}
