// A graph that a model wrote runs unread, so it may use nothing of the user's beyond the sandbox.
import type { WrittenProfile } from "./draft.ts";
import type { Flow, Graph } from "./graph.ts";
import type { Place, Problem } from "./problems.ts";
import { readGraph } from "./read.ts";

/** The others can name secrets, logins, connections, or files that are fetched with the user's token. */
const SAFE_FIELDS = ["name", "description", "version", "tags", "prompt", "model", "harness", "permissions", "tools"];
const NOT_ALLOWED = "is not allowed in a graph that an agent wrote";

function profileProblems({ part, at }: WrittenProfile): Problem[] {
  if (typeof part === "string")
    return [{ at, message: `is a path, which ${NOT_ALLOWED}`, suggestion: "Write it in place." }];
  return Object.keys(part)
    .filter((field) => !SAFE_FIELDS.includes(field))
    .map((field) => ({ at: [...at, field], message: NOT_ALLOWED, suggestion: "Remove it." }));
}

function needsProblems({ nodes, edges }: Flow, at: Place): Problem[] {
  return [
    ...nodes.flatMap((node, index) =>
      node.kind === "agent" && node.needs?.length
        ? [{ at: [...at, "nodes", index, "needs"], message: NOT_ALLOWED, suggestion: "Remove it." }]
        : [],
    ),
    ...edges.flatMap((edge, index) =>
      edge.kind === "maps" && edge.graph ? needsProblems(edge.graph, [...at, "edges", index, "graph"]) : [],
    ),
  ];
}

export function readConfinedGraph(text: string, params: Record<string, string>): Graph {
  const { graph, profiles, invalid } = readGraph(text, "The agent's answer", { params });
  const problems = [...profiles.flatMap(profileProblems), ...needsProblems(graph, [])];
  if (problems.length > 0) throw invalid(problems);
  return graph;
}
