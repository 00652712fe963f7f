import { command } from "../../cli/command.ts";
import { formatSize, table } from "../../cli/format.ts";
import { connect } from "../../client/client.ts";
import { listEnvironments } from "../../client/environments.ts";

export default command({
  details: ["These are the images that `--environment` can use without a pull. `--json` prints an array."],
  examples: ["tangle environments list"],
  async run(context) {
    const environments = await listEnvironments(connect(context));
    const rows = environments.map(({ name, runtimes, sizeBytes, ready, default: isDefault }) => [
      name,
      runtimes.join(", "),
      sizeBytes === undefined ? "" : formatSize(sizeBytes),
      isDefault ? `the default${ready ? "" : ", built on first use"}` : "",
    ]);
    return { data: environments, text: table(["NAME", "RUNTIMES", "SIZE"], rows) };
  },
});
