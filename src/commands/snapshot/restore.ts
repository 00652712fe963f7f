import { oneLine } from "../../cli/sanitise.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";
import { createWithProgress } from "../shared/source.ts";
import { STORAGE_FLAGS, storageOf } from "../shared/storage.ts";
import { SNAPSHOT } from "./shared/arguments.ts";

export default clientCommand({
  details:
    "Prints the new sandbox's id. `sandbox create --from-snapshot` does the same, and takes a name, limits and variables.",
  args: { box: { ...BOX, description: "The sandbox that it was taken of, which may be gone" }, snapshot: SNAPSHOT },
  flags: STORAGE_FLAGS,
  examples: ["tangle snapshot restore my-box snap_4f9a01c2d3e5"],
  async run({ args, flags, client, signal }) {
    const request = { fromSnapshot: args.snapshot, fromSandboxId: args.box, storage: await storageOf(flags, signal) };
    const { id, status } = await createWithProgress(client, request);
    return {
      data: { sandboxId: id, restoredFrom: args.snapshot, status },
      text: oneLine(id),
      done: `Restored into a new sandbox, ${id}`,
    };
  },
});
