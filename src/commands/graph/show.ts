import { command } from "../../cli/command.ts";
import { STDOUT, terminalWidth } from "../../cli/terminal.ts";
import { drawGraph } from "../../cli/views/graph/draw.ts";
import { findGraph, PARAM_FLAG, previewGraph, splitParams } from "./shared/library.ts";
import { offerPage, PAGE_FLAGS } from "./shared/page.ts";

export default command({
  details: ["Checks the graph and draws its nodes, routes, loops and stops. It starts nothing and needs no agent."],
  args: { graph: { completes: "graphs", description: "A graph file, or the name of a saved or built-in graph" } },
  flags: { ...PAGE_FLAGS, param: { ...PARAM_FLAG, description: "Fill in a parameter of the graph" } },
  examples: ["tangle graph show haiku-review", "tangle graph show release.graph.yaml --open"],
  async run({ args, flags, style }) {
    const source = await findGraph(args.graph);
    const graph = await previewGraph(source, splitParams(flags.param).params);
    await offerPage(flags, async () =>
      (await import("../../web/graph/pages.ts")).graphPage(graph.name ?? source.name, graph),
    );
    return { data: graph, text: drawGraph(graph, style, terminalWidth(STDOUT)) };
  },
});
