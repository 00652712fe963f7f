// Reading a patched file without letting it reach anything of the user's that the old one did not.
import { readDocument } from "../../formats/graph/document.ts";
import type { AgentNode, Flow, Graph } from "../../formats/graph/graph.ts";
import { valueAt } from "../../formats/graph/match.ts";
import { type ReadGraph, readGraph } from "../../formats/graph/read.ts";
import type { AgentProfile } from "../../formats/profile/schema.ts";
import type { Plan } from "../run/entries.ts";

const NAME = "The patch";

interface WrittenAgent {
  node: AgentNode;
  profile?: AgentProfile | string;
}

/** A map's own nodes go by `<its source>/<id>`. */
function agentsOf({ nodes, edges }: Flow, prefix = ""): [string, AgentNode][] {
  return [
    ...nodes.filter((node) => node.kind === "agent").map((node): [string, AgentNode] => [prefix + node.id, node]),
    ...edges.flatMap((edge) =>
      edge.kind === "maps" && edge.graph ? agentsOf(edge.graph, `${prefix}${edge.from}/`) : [],
    ),
  ];
}

function writtenAgents({ graph, profiles }: ReadGraph): Map<string, WrittenAgent> {
  const written = new Map(profiles.map(({ node, part }) => [node, part]));
  return new Map(agentsOf(graph).map(([path, node]) => [path, { node, profile: written.get(node) }]));
}

/** All of an agent but its words: what it can use, and what it is kept from. */
function powersOf({ node, profile = {} }: Partial<WrittenAgent> = {}): Record<string, unknown> {
  const needs = node?.needs?.length ? node.needs : undefined;
  if (typeof profile === "string") return { needs, "profile file": profile };
  const { name, description, prompt, ...powers } = profile;
  return { needs, ...powers };
}

/** A default that this run overrode would otherwise change unseen, for the next run. */
function paramFaults(oldText: string, text: string): string[] {
  const [before, after] = [oldText, text].map((file) => valueAt(readDocument(file, NAME).value, "/params") ?? {});
  const terms = (param: unknown): unknown => [valueAt(param, "/type"), valueAt(param, "/default")];
  const patched = new Map(Object.entries(after as object));
  return Object.entries(before as object)
    .filter(([name, param]) => !Bun.deepEquals(terms(param), terms(patched.get(name))))
    .map(([name]) => `It changes the parameter ${name}.`);
}

/** No file or URL is read: what a profile refers to is taken from the run, which loaded it when it began. */
export function readPatchedGraph(
  { graph: loaded, source, params }: Plan,
  text: string,
): { graph: Graph; faults: string[] } {
  const patched = readGraph(text, NAME, { params });
  const old = writtenAgents(readGraph(source.text, source.name, { params }));
  const resolved = new Map(agentsOf(loaded));
  const faults = paramFaults(source.text, text);
  for (const [path, agent] of writtenAgents(patched)) {
    const { node, profile } = agent;
    const [before, after] = [powersOf(old.get(path)), powersOf(agent)];
    const changed = Object.keys({ ...before, ...after }).filter(
      (power) => !Bun.deepEquals(before[power], after[power]),
    );
    const peers = old.has(path) ? [old.get(path)] : [undefined, ...old.values()];
    if (!peers.some((peer) => Bun.deepEquals(peer?.node.seats, node.seats))) changed.push("seat");
    if (changed.length > 0)
      faults.push(`It changes the ${changed.join(", ")} of ${path}. Of a profile, only the prompt may change.`);
    const earlier = resolved.get(path)?.profile;
    if (Bun.deepEquals(profile, old.get(path)?.profile)) node.profile = earlier;
    else if (node.profile?.resources) node.profile.resources = earlier?.resources;
  }
  return { graph: patched.graph, faults };
}
