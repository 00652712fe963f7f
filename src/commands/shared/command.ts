import { type Command, type CommandSpec, command } from "../../cli/command.ts";
import type { Arguments, Flags, Nothing } from "../../cli/flags.ts";
import { type Client, connect } from "../../client/client.ts";

/** A command that is given the client which the global flags and the environment ask for. */
export function clientCommand<const A extends Arguments = Nothing, const F extends Flags = Nothing>(
  spec: CommandSpec<A, F, { client: Client }>,
): Command {
  return command<A, F>({ ...spec, run: async (input) => spec.run({ ...input, client: connect(input) }) });
}
