import { formatAge, formatSize } from "../../cli/format.ts";
import { listing } from "../../cli/progress.ts";
import { call } from "../../client/call.ts";
import { getSandbox } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";
import { STORAGE_FLAGS, storageOf } from "../shared/storage.ts";
import { savedUnder } from "./shared/owner.ts";

export default clientCommand({
  details:
    "With no sandbox it lists all of them, and with `--storage-bucket` those in that bucket. `--json` prints an array.",
  args: { box: { ...BOX, optional: true } },
  flags: STORAGE_FLAGS,
  examples: ["tangle snapshot list my-box", "tangle snapshot list --storage-bucket backups"],
  async run({ args: { box }, flags, client, signal }) {
    const storage = await storageOf(flags, signal);
    const listed = await (box && !storage
      ? call(client, "GET /v1/sandboxes/{sandboxId}/snapshots", {
          params: { sandboxId: await savedUnder(client, box) },
        })
      : call(client, "POST /v1/snapshots/list", { body: { storage } }));
    // A bucket knows only ids, and may hold the snapshots of a sandbox that this machine never had.
    const id = storage && box && (await getSandbox(client, box).catch(() => ({ id: box }))).id;
    const snapshots = listed.snapshots.filter(({ sandboxId }) => !id || sandboxId === id);
    const rows = snapshots.map((one) => [
      one.snapshotId,
      one.sandboxId,
      formatAge(one.createdAt),
      formatSize(one.sizeBytes ?? 0),
      one.tags.join(", "),
    ]);
    return listing(
      snapshots,
      ["SNAPSHOT", "SANDBOX", "CREATED", "SIZE", "TAGS"],
      rows,
      "No snapshots. Make one with: tangle snapshot create <box>",
    );
  },
});
