// Prints how many milliseconds LangGraph.js takes for this many steps that do nothing, once it is warm.
import { Annotation, END, MemorySaver, START, StateGraph } from "@langchain/langgraph";

const steps = Number(process.argv[2]);

async function time() {
  const graph = new StateGraph(Annotation.Root({ count: Annotation() }))
    .addNode("step", ({ count }) => ({ count: count + 1 }))
    .addEdge(START, "step")
    .addConditionalEdges("step", ({ count }) => (count < steps ? "step" : END))
    .compile({ checkpointer: new MemorySaver() });
  const startedAt = performance.now();
  const { count } = await graph.invoke({ count: 0 }, { recursionLimit: steps + 1, configurable: { thread_id: "1" } });
  if (count !== steps) throw new Error(`It took ${count} steps`);
  return performance.now() - startedAt;
}

await time();
console.log(await time());
