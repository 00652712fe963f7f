import { FLEET_LIMITS } from "../../api/fleet-names.ts";
import { DEFAULTS } from "../../base/names.ts";
import { flag } from "../../cli/flags.ts";
import { dispatchText } from "../../cli/views/fleet.ts";
import { call } from "../../client/call.ts";
import { clientCommand } from "../shared/command.ts";
import { MILLISECONDS } from "../shared/flags.ts";
import { FLEET, ID_FLAG } from "./shared/flags.ts";

export default clientCommand({
  details: "Prints a table of results, then each machine's output. Exits 1 if the command fails on any of them.",
  args: { fleetId: FLEET, command: { description: "A shell command, as one argument" } },
  flags: {
    machine: { ...ID_FLAG, variadic: true, description: "Only on these machines" },
    cwd: flag.string("dir", "Run it in this folder"),
    timeout: {
      ...MILLISECONDS,
      min: 100,
      max: FLEET_LIMITS.execTimeoutMs,
      default: DEFAULTS.execTimeoutMs,
      description: "How long it may take on each",
    },
    maxConcurrent: flag.integer("n", [1, FLEET_LIMITS.concurrent], "On how many machines at once", {
      default: FLEET_LIMITS.concurrent,
    }),
  },
  examples: ['tangle fleet exec ci "npm test" --machine worker-0 worker-1'],
  async run({ args, flags, client }) {
    const { machine, cwd, timeout: timeoutMs, maxConcurrent } = flags;
    const machines = machine.length > 0 ? machine : undefined;
    const body = { type: "exec", command: args.command, machines, cwd, timeoutMs, maxConcurrent } as const;
    const data = await call(client, "POST /v1/fleets/{id}/dispatch", { params: { id: args.fleetId }, body });
    return { data, text: dispatchText(data), exitCode: data.results.every(({ ok }) => ok) ? 0 : 1 };
  },
});
