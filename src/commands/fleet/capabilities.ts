import { command } from "../../cli/command.ts";
import { table } from "../../cli/format.ts";
import { call } from "../../client/call.ts";
import { connect } from "../../client/client.ts";

export default command({
  details: ["Whether a runtime works on this machine is for `tangle doctor` to say."],

  examples: ["tangle fleet capabilities"],
  async run(context) {
    const capabilities = await call(connect(context), "GET /v1/fleets/capabilities");
    const rows = capabilities.drivers.map(({ driverType, sharedWorkspace, accelerators, queueTimings }) => [
      driverType,
      ...[sharedWorkspace, accelerators, queueTimings].map((has) => (has ? "yes" : "no")),
    ]);
    return { data: capabilities, text: table(["RUNTIME", "SHARED WORKSPACE", "GPUS", "QUEUE TIMINGS"], rows) };
  },
});
