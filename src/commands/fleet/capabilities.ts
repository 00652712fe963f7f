import { table } from "../../cli/format.ts";
import { call } from "../../client/call.ts";
import { clientCommand } from "../shared/command.ts";

export default clientCommand({
  details: "Whether a runtime works on this machine is for `tangle doctor` to say.",
  examples: ["tangle fleet capabilities"],
  async run({ client }) {
    const capabilities = await call(client, "GET /v1/fleets/capabilities");
    const rows = capabilities.drivers.map(({ driverType, sharedWorkspace, accelerators, queueTimings }) => [
      driverType,
      ...[sharedWorkspace, accelerators, queueTimings].map((has) => (has ? "yes" : "no")),
    ]);
    return { data: capabilities, text: table(["RUNTIME", "SHARED WORKSPACE", "GPUS", "QUEUE TIMINGS"], rows) };
  },
});
