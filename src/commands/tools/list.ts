import { TOOLS_FOLDER } from "../../api/tools.ts";
import { TangleError } from "../../base/errors.ts";
import { Tail } from "../../base/tail.ts";
import { tryRead } from "../../base/try-read.ts";
import { listing } from "../../cli/progress.ts";
import { execCommand } from "../../client/exec.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";
import { miseScript } from "./shared/mise.ts";

const MAX_OUTPUT_BYTES = 2 ** 20;

const toolsIn = (listed: Record<string, { version: string; install_path: string; active?: boolean }[]>) =>
  Object.entries(listed).flatMap(([name, versions]) =>
    versions.map(({ version, install_path: path, active = false }) => ({ name, version, path, active })),
  );

export default clientCommand({
  details: "These are the tools from `tools install`.",
  args: { box: BOX },
  examples: ["tangle tools list my-box"],
  async run({ args, client }) {
    const output = { stdout: new Tail(MAX_OUTPUT_BYTES), stderr: new Tail(MAX_OUTPUT_BYTES) };
    const command = `[ -d "$HOME/${TOOLS_FOLDER}/data" ] || exec echo {}\n${miseScript("own_mise ls --installed --json")}`;
    await execCommand(client, args.box, { command }, { onOutput: (stream, bytes) => output[stream].add(bytes) });
    const data = tryRead(() => toolsIn(JSON.parse(output.stdout.text())));
    if (!data)
      throw new TangleError("COMMAND_FAILED", "mise could not list the tools", { cause: output.stderr.text() });
    const rows = data.map(({ name, version, active }) => [name, version, active ? "yes" : ""]);
    return listing(data, ["TOOL", "VERSION", "IN USE"], rows, "No tools have been installed");
  },
});
