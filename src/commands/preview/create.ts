import { flag } from "../../cli/flags.ts";
import { convert } from "../../cli/parse-flags.ts";
import { locateSandbox } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";
import { PORTS, publish } from "./shared/preview.ts";

const portOf = (text: string): number => Number(convert("<port>", flag.integer("port", PORTS, ""), text));

export default clientCommand({
  details: "Prints a link that works only on this machine, and holds a token. A port that has one keeps it.",
  args: { box: BOX, port: { description: "The port in the sandbox" } },
  examples: ["tangle preview create my-box 3000"],
  check: ({ args }) => void portOf(args.port),
  run: async ({ args, client }) => publish(client, (await locateSandbox(client, args.box)).id, portOf(args.port)),
});
