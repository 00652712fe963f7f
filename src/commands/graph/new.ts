import { formatCount } from "../../base/format.ts";
import { promptText } from "../../cli/ask.ts";
import { command } from "../../cli/command.ts";
import { flag } from "../../cli/flags.ts";
import { printNote } from "../../cli/output.ts";
import { status } from "../../cli/progress.ts";
import { STDERR, styleFor, terminalWidth } from "../../cli/terminal.ts";
import { drawGraph } from "../../cli/views/graph/draw.ts";
import type { GraphSource } from "../../formats/graph/graph.ts";
import { readConfinedGraph } from "../../formats/graph/read.ts";
import { repositoryTop } from "../../workspace/git/top.ts";
import { addDefaults } from "../shared/defaults.ts";
import { checkSourceFlags, createWithProgress, sourceRequest } from "../shared/source.ts";
import { askForGraph, DESIGN_BUDGET, DESIGNER, designBrief } from "./shared/design.ts";
import { GRAPH_NAME, saveGraph, splitParams } from "./shared/library.ts";
import { localClient } from "./shared/load.ts";
import { RUN_FLAGS, runGraphCommand } from "./shared/run.ts";
import { seatOptions, seatsFor } from "./shared/seats.ts";

const NAME = { pattern: GRAPH_NAME, expected: "up to 100 letters, digits, ., _ and -" };

async function save(name: string, text: string): Promise<GraphSource> {
  const { source, backup } = await saveGraph(name, text);
  status.success(`Saved as ${name}, in ${source.path}`);
  if (backup) status.warn(`The graph that had this name is kept in ${backup}`);
  return source;
}

export default command({
  details: [
    "An agent looks at a copy of your folder and writes a graph file. What is wrong with it goes back to the agent, three times at most. The graph is then drawn and run.",
    "--max-tokens and --max-spend-usd cover designing and running together; without them, designing stops at 500,000 tokens. The graph cannot use your secrets or Hub connections unless you add them to the saved file.",
  ],
  args: { intent: { description: "What the graph is to do, or - to read it from stdin" } },
  flags: {
    name: flag.string("name", "Save the graph under this name", { format: NAME }),
    dryRun: flag.boolean("Design, draw and save the graph, but do not run it"),
    ...RUN_FLAGS,
    seat: { ...RUN_FLAGS.seat, description: "Use harness/model@effort for the designer and the graph" },
  },
  examples: ['tangle graph new "Write and independently judge a haiku" --name haiku-review'],
  defaults: (flags, given) => addDefaults(flags, given),
  check: ({ flags }) => checkSourceFlags(flags),
  async run({ args, flags, globals, signal }) {
    const intent = await promptText(args.intent, signal);
    const { params } = splitParams(flags.param);
    const client = localClient({ globals, signal });
    const options = { ...seatOptions(flags), runtime: flags.runtime };
    const { text, accepted, spent } = await askForGraph(client, {
      brief: designBrief(intent, params),
      seats: await seatsFor(client, [DESIGNER], options, globals),
      createSandbox: () => createWithProgress(client, sourceRequest({ ...flags, from: flags.from ?? repositoryTop() })),
      accept: (written) => readConfinedGraph(written, params),
      budget: { ...DESIGN_BUDGET, maxTokens: flags.maxTokens ?? DESIGN_BUDGET.maxTokens, maxUsd: flags.maxSpendUsd },
      onTurn: (seat, refusal) =>
        refusal ? status.warn("The graph is not valid; the agent is told why") : status.info(`Designing on ${seat}`),
    });
    status.success(`Designed with ${formatCount(spent.tokens)} tokens`);
    if (!flags.dryRun) printNote(`\n${drawGraph(accepted, styleFor(STDERR), terminalWidth(STDERR))}\n`);
    const anyName = `designed-${crypto.randomUUID().slice(0, 8)}`;
    // The design has been paid for, so it is saved whenever no run will hold it.
    const name = flags.name ?? (flags.dryRun ? anyName : undefined);
    const source: GraphSource = name
      ? await save(name, text)
      : { name: accepted.name ?? "designed", origin: "file", text };
    const left = {
      maxTokens: flags.maxTokens && Math.max(1, flags.maxTokens - spent.tokens),
      maxSpendUsd: flags.maxSpendUsd && Math.max(1e-9, flags.maxSpendUsd - spent.usd),
    };
    return runGraphCommand(source, { ...flags, ...left }, { globals, signal }).catch(async (thrown) => {
      if (!name) await save(anyName, text).catch(() => {});
      throw thrown;
    });
  },
});
