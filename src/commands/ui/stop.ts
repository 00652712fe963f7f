import { tangleHome } from "../../base/local-engine.ts";
import { command } from "../../cli/command.ts";
import { stopDashboard } from "./shared/control.ts";

export default command({
  details: "Its address stops working. Runs go on.",
  examples: ["tangle ui stop"],
  async run({ signal }) {
    const stopped = await stopDashboard(tangleHome(), signal);
    return { data: { stopped }, done: stopped ? "Stopped the dashboard" : "The dashboard was not running" };
  },
});
