import { command } from "../../cli/command.ts";
import { flag, flagName, usageError } from "../../cli/flags.ts";
import { addDefaults } from "../shared/defaults.ts";
import { LAUNCH_FLAGS } from "../shared/run.ts";
import { checkSourceFlags } from "../shared/source.ts";
import { findGraph } from "./shared/library.ts";
import { RUN_FLAGS, resumeGraphCommand, runGraphCommand, START_FLAGS } from "./shared/run.ts";

export default command({
  details: [
    "The graph works on a sandboxed copy of the current repository, and keeps a checkpoint after each node. After Ctrl-C, a kill or a failure, --resume repeats nothing that finished.",
    "A gate asks on the terminal. With no terminal, or with --json, the run waits there and prints the command that answers it. --max-tokens, --max-spend-usd, --max-iterations and --deadline replace the graph's own budget.",
  ],
  args: {
    nameOrFile: {
      completes: "graphs",
      description: "A graph's file, or a name from `tangle graph list`",
      optional: true,
    },
  },
  flags: {
    resume: flag.string("run", "Go on with this run, on the graph that it saved"),
    rewind: flag.string("node", "Start a new run from the last visit to this node, or from one such as review#2", {
      needs: "resume",
    }),
    cloud: flag.boolean("Hand the run to your server, which keeps it going through disconnects and restarts", {
      conflicts: ["seatAccount", "seatCommand", "secret"],
    }),
    ...LAUNCH_FLAGS,
    dryRun: flag.boolean("Check and print the graph, and run nothing", { conflicts: ["resume"] }),
    ...RUN_FLAGS,
  },
  examples: [
    "tangle graph run haiku-review --dry-run --json",
    'tangle graph run implement-review --param task="Add a --quiet flag" --seat codex',
    "tangle graph run --resume run_4f9a01c2d3e5 --param gate.approval=approve",
    "tangle graph run --resume run_4f9a01c2d3e5 --rewind implement",
    "tangle graph run fix-until-green --detach --name green",
  ],
  defaults: (flags, given) => (given.has("resume") ? undefined : addDefaults(flags, given)),
  check({ args, flags, typed }) {
    checkSourceFlags(flags);
    if (!flags.resume && !args.nameOrFile) throw usageError("The graph is missing", { fix: "tangle graph list" });
    const fixed = flags.resume && Object.keys(START_FLAGS).find((key) => typed.has(key));
    if (fixed) throw usageError(`${flagName(fixed)} cannot be used with --resume`, { cause: "a run keeps its files" });
    if (flags.resume && flags.name && !flags.rewind)
      throw usageError("--name cannot be used with --resume", { cause: "a run keeps its name" });
  },
  async run({ args, flags: given, globals, signal }) {
    const flags = { ...given, runName: given.name };
    if (flags.resume) return resumeGraphCommand(flags.resume, flags, { globals, signal });
    return runGraphCommand(await findGraph(args.nameOrFile as string), flags, { globals, signal });
  },
});
