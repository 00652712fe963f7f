import { command } from "../../cli/command.ts";
import { table } from "../../cli/views/fleet.ts";
import { connect } from "../../client/client.ts";
import { getCapabilities } from "../../client/fleets.ts";

export default command({
  details: ["Whether a runtime works on this machine is for `tangle doctor` to say."],

  examples: ["tangle fleet capabilities"],
  async run(context) {
    const capabilities = await getCapabilities(connect(context));
    const rows = capabilities.drivers.map(({ driverType, sharedWorkspace, accelerators, queueTimings }) => [
      driverType,
      ...[sharedWorkspace, accelerators, queueTimings].map((has) => (has ? "yes" : "no")),
    ]);
    return { data: capabilities, text: table(["RUNTIME", "SHARED WORKSPACE", "GPUS", "QUEUE TIMINGS"], rows) };
  },
});
