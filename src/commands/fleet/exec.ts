import { FLEET_LIMITS } from "../../api/fleet-names.ts";
import { DEFAULTS } from "../../base/names.ts";
import { command } from "../../cli/command.ts";
import { dispatchText } from "../../cli/views/fleet.ts";
import { call } from "../../client/call.ts";
import { connect } from "../../client/client.ts";
import { MILLISECONDS } from "../shared/flags.ts";
import { FLEET, ID_FLAG } from "./shared/flags.ts";

export default command({
  details: ["Prints a table of results, then each machine's output. Exits 1 if the command fails on any of them."],
  args: { fleetId: FLEET, command: { description: "A shell command, as one argument" } },
  flags: {
    machine: { ...ID_FLAG, variadic: true, description: "Only on these machines" },
    cwd: { type: "string", value: "dir", description: "Run it in this folder" },
    timeout: {
      ...MILLISECONDS,
      min: 100,
      max: FLEET_LIMITS.execTimeoutMs,
      default: DEFAULTS.execTimeoutMs,
      description: "How long it may take on each",
    },
    maxConcurrent: {
      type: "integer",
      value: "n",
      min: 1,
      max: FLEET_LIMITS.concurrent,
      default: FLEET_LIMITS.concurrent,
      description: "On how many machines at once",
    },
  },
  examples: ['tangle fleet exec ci "npm test" --machine worker-0 worker-1'],
  async run({ args, flags, ...context }) {
    const { machine, cwd, timeout: timeoutMs, maxConcurrent } = flags;
    const machines = machine.length > 0 ? machine : undefined;
    const request = { command: args.command, machines, cwd, timeoutMs, maxConcurrent };
    const dispatched = await call(connect(context), "POST /v1/fleets/{id}/dispatch", {
      params: { id: args.fleetId },
      body: { type: "exec", ...request },
    });
    return {
      data: dispatched,
      text: dispatchText(dispatched),
      exitCode: dispatched.results.every(({ ok }) => ok) ? 0 : 1,
    };
  },
});
