import { command } from "../../cli/command.ts";
import { flag } from "../../cli/flags.ts";
import { status } from "../../cli/progress.ts";
import { connectToEngine, stopEngine } from "../../client/engine.ts";

export default command({
  details: "Returns once the engine has gone. Its sandboxes stop and keep their files.",
  flags: { force: flag.boolean("Stop it even while prompts or commands are running", { short: "f" }) },
  examples: ["tangle engine stop", "tangle engine stop --force"],
  async run({ flags, ...context }) {
    const engine = await stopEngine(connectToEngine(context), flags.force);
    if (engine) status.success("Stopped the engine");
    else status.info("The engine is not running");
    return { data: { stopped: engine !== undefined, pid: engine?.pid } };
  },
});
