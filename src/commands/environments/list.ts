import { formatSize, table } from "../../cli/format.ts";
import { listEnvironments } from "../../client/environments.ts";
import { clientCommand } from "../shared/command.ts";

export default clientCommand({
  details: "These are the images that `--environment` can use without a pull. `--json` prints an array.",
  examples: ["tangle environments list"],
  async run({ client }) {
    const environments = await listEnvironments(client);
    const rows = environments.map(({ name, runtimes, sizeBytes, ready, default: isDefault }) => [
      name,
      runtimes.join(", "),
      sizeBytes === undefined ? "" : formatSize(sizeBytes),
      isDefault ? `the default${ready ? "" : ", built on first use"}` : "",
    ]);
    return { data: environments, text: table(["NAME", "RUNTIMES", "SIZE"], rows) };
  },
});
