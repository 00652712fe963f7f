import { formatCount } from "../../base/format.ts";
import { call } from "../../client/call.ts";
import { clientCommand } from "../shared/command.ts";

export default clientCommand({
  details: "There are no preset sizes: `--cpu`, `--memory` and `--disk` take any that the machine has room for.",
  examples: ["tangle sandbox shapes"],
  async run({ client }) {
    const shapes = await call(client, "GET /v1/shapes");
    const { cpuCores, memoryMB = 0, diskGB = 0 } = shapes.ceiling;
    return {
      data: shapes,
      text: `At most ${cpuCores} cores, ${formatCount(memoryMB)} MB of memory and ${formatCount(diskGB)} GB of disk`,
    };
  },
});
