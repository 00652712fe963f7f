import { engineLog } from "../../base/local-engine.ts";
import { command } from "../../cli/command.ts";
import { fields, formatAge } from "../../cli/format.ts";
import { connectToEngine, engineStatus } from "../../client/engine.ts";

export default command({
  details: "The engine starts with the first command that needs it and exits when idle. This command never starts it.",
  examples: ["tangle engine status"],
  async run({ style: { dim, green }, ...context }) {
    const engine = await engineStatus(connectToEngine(context));
    if (!engine) return { data: { running: false }, text: "The engine is not running" };
    const shown = {
      Engine: `${green("running")}, process ${engine.pid}`,
      Version: engine.version,
      Started: formatAge(engine.startedAt),
      Sandboxes: `${engine.runningSandboxes} running`,
      Work: `${engine.activeWork} in progress`,
      Log: engineLog(engine.home),
    };
    return { data: { running: true, ...engine }, text: fields(shown, dim) };
  },
});
