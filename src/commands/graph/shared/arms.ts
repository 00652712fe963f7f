// The graphs that a measurement compares, called its arms, and how each is given a case's issue.
import { TangleError } from "../../../base/errors.ts";
import { readDocument } from "../../../formats/graph/document.ts";
import { allNodes, type Graph, type GraphSource } from "../../../formats/graph/graph.ts";
import { valueAt } from "../../../formats/graph/match.ts";
import { isObject } from "../../../formats/profile/shapes.ts";
import type { Case } from "../../../graph/measurement.ts";
import type { GateAnswer, Plan } from "../../../graph/run/request.ts";
import { checkAnswers } from "../../../graph/run/status.ts";
import type { Dataset } from "./dataset/read.ts";
import { findGraph, loadGraph } from "./library.ts";

const ISSUE_PARAMS = ["task", "issue"];

type Brief = Pick<Case, "issue" | "test">;

export interface Arm {
  id: string;
  source: GraphSource;
  /** The names of its parameters. */
  declared: string[];
  /** The part of --param that it has a use for. */
  params: Record<string, string>;
}

export async function findArms(namesOrFiles: string[], params: Record<string, string>): Promise<Arm[]> {
  const arms: Arm[] = [];
  for (const source of await Promise.all(namesOrFiles.map(findGraph))) {
    let id = source.name;
    for (let count = 2; arms.some((arm) => arm.id === id); count++) id = `${source.name}-${count}`;
    const declared = Object.keys(valueAt(readDocument(source.text, source.path ?? id).value, "/params") ?? {});
    const takes = (key: string): boolean =>
      declared.includes(key) || (key.startsWith("trigger.") && source.text.includes(key));
    const taken = Object.entries(params).filter(([key]) => takes(key));
    arms.push({ id, source, declared, params: Object.fromEntries(taken) });
  }
  for (const key of Object.keys(params)) {
    if (ISSUE_PARAMS.includes(key))
      throw new TangleError("GRAPH_PARAM_INVALID", `--param ${key} cannot be given`, {
        cause: "each case's issue fills it",
      });
    if (!arms.some((arm) => Object.hasOwn(arm.params, key)))
      throw new TangleError("GRAPH_PARAM_INVALID", `No arm has a parameter called ${key}`);
  }
  return arms;
}

const takesIssue = ({ declared }: Arm): boolean => declared.some((name) => ISSUE_PARAMS.includes(name));

function withIssue(graph: Graph, { issue, test }: Brief): Graph {
  const after = (text: string | undefined): string => [text, issue].filter(Boolean).join("\n\n");
  if (!graph.entry) return { ...graph, describe: after(graph.describe) };
  const entry = graph.entry.map(({ node, task }) => ({
    node,
    task: typeof task === "string" ? after(task) : { ...(isObject(task) ? task : { task }), issue, test },
  }));
  return { ...graph, entry };
}

export async function planFor(arm: Arm, replayed: Brief, signal?: AbortSignal): Promise<Plan> {
  const { source, declared } = arm;
  const offered = Object.entries({ task: replayed.issue, issue: replayed.issue, test: replayed.test });
  const params = { ...Object.fromEntries(offered.filter(([name]) => declared.includes(name))), ...arm.params };
  const graph = await loadGraph(source, params, { signal });
  const connected = allNodes(graph).find((node) => node.kind === "agent" && node.needs?.length);
  const refusal = (cause: string): TangleError =>
    new TangleError("UNSUPPORTED", `${arm.id} cannot be replayed`, { cause });
  if (connected) throw refusal(`${connected.id} needs a Hub connection, and a replay reaches only the model`);
  if (graph.workspace === "fresh") throw refusal("it has workspace: fresh, and a replay works on a case's files");
  if (graph.budget.maxTokens === undefined) throw refusal("it has no budget.maxTokens, which each replay is held to");
  return { graph: takesIssue(arm) ? graph : withIssue(graph, replayed), source, params };
}

type Preview = { arm: Arm; graph: Graph };

/** Each arm on a made-up case, so that it is checked before any real one is read. */
export function previewArms(arms: Arm[], { settings: { test } }: Dataset, signal: AbortSignal): Promise<Preview[]> {
  return Promise.all(arms.map(async (arm) => ({ arm, ...(await planFor(arm, { issue: "issue", test }, signal)) })));
}

/** Refuses answers that fit no gate, and returns what the user should know before paying. */
export function reviewArms(planned: Preview[], answers: GateAnswer[]): string[] {
  const hasGate = (graph: Graph, gate: string): boolean =>
    allNodes(graph).some(({ id, kind }) => kind === "gate" && id === gate);
  for (const answer of answers) {
    const concerned = planned.filter(({ graph }) => hasGate(graph, answer.gate));
    for (const { graph } of concerned.length > 0 ? concerned : planned) checkAnswers(graph, [answer]);
  }
  return planned.flatMap(({ arm, graph }) => {
    const nodes = allNodes(graph);
    const notes = nodes.flatMap((node) =>
      node.kind === "gate" && !answers.some(({ gate }) => gate === node.id)
        ? `${arm.id}'s gate ${node.id} is answered with ${node.choices[0]}. --param gate.${node.id}=<choice> changes that`
        : [],
    );
    const agents = nodes.filter(({ kind }) => kind === "agent").map(({ id }) => id);
    if (!takesIssue(arm) && agents.length > 0 && graph.entry?.every(({ node }) => !agents.includes(node)))
      notes.push(`${arm.id} gives the issue only to its first command. A parameter named task can take it to an agent`);
    return notes;
  });
}
