// A patch may tell a judge what shape to answer in, but not what to answer.
import type { AgentNode, GraphNode } from "../../formats/graph/graph.ts";
import { isObject } from "../../formats/profile/shapes.ts";
import { type Test, wantedBy } from "./conditions.ts";

export interface NodeRole {
  /** What the check and the routes ask of its result. A node with any is a judge. */
  tests: Test[];
  /** Those of them that are the check's. */
  checked: Test[];
  /** The run failed on the shape of its result. */
  isMisshapen: boolean;
}

const SHAPE_KEYWORDS = ["type", "required", "additionalProperties"];

/** The first keyword that is new and could lean on the answer. */
function leaningKeyword(before: unknown, after: unknown, passing: unknown[]): string | undefined {
  const was = isObject(before) ? before : {};
  const leans = ([keyword, value]: [string, unknown]): string | undefined => {
    if (Bun.deepEquals(was[keyword], value) || (SHAPE_KEYWORDS.includes(keyword) && !isObject(value))) return undefined;
    if (keyword === "items") return leaningKeyword(was.items, value, passing);
    if (keyword === "properties" && isObject(value)) {
      const known = isObject(was.properties) ? was.properties : {};
      return Object.keys(value)
        .map((name) => leaningKeyword(known[name], value[name], passing))
        .find(Boolean);
    }
    if (keyword !== "enum" || !Array.isArray(value)) return keyword;
    const keepsOld = !Array.isArray(was.enum) || was.enum.every((option) => value.includes(option));
    return keepsOld && new Set(value).size > 1 && value.some((option) => !passing.includes(option))
      ? undefined
      : keyword;
  };
  return Object.entries(isObject(after) ? after : {})
    .map(leans)
    .find(Boolean);
}

function judgeFaults(old: AgentNode, patched: AgentNode, { tests, checked, isMisshapen }: NodeRole): string[] {
  const { id } = old;
  const faults: string[] = [];
  const keyword = leaningKeyword(old.output, patched.output, checked.flatMap(wantedBy));
  if (keyword)
    faults.push(
      `Its "${keyword}" in the output of ${id}, a judge, could steer the verdict. Add only type, properties, items, required, and an enum that keeps the old values and lets ${id} refuse.`,
    );
  const { appendSystemPrompt: was = "", ...restWas } = old.profile?.prompt ?? {};
  const { appendSystemPrompt: is = "", ...restIs } = patched.profile?.prompt ?? {};
  const [before = "", after = ""] = [was, is].map((text) => text.replace(/\s+/g, " ").trim());
  if (!Bun.deepEquals(restWas, restIs) || !after.startsWith(before) || (after !== before && !isMisshapen))
    return [
      ...faults,
      `It changes the instructions of ${id}, a judge.${isMisshapen ? " Only add to the end of appendSystemPrompt." : ""}`,
    ];
  const added = after.slice(before.length).toLowerCase();
  const named = tests.flatMap(wantedBy).find((value) => value !== "" && added.includes(String(value).toLowerCase()));
  if (named === undefined) return faults;
  return [
    ...faults,
    `It tells ${id}, a judge, of the answer ${JSON.stringify(named)}. List its answers in an enum in its output.`,
  ];
}

export function nodeFaults(old: GraphNode, patched: GraphNode | undefined, role: NodeRole): string[] {
  const { id, kind } = old;
  if (patched?.kind !== kind) return [`It ${patched ? "replaces" : "removes"} the ${kind} ${id}.`];
  const isJudge = role.tests.length > 0;
  if (old.kind === "gate") return Bun.deepEquals(old, patched) ? [] : [`It changes the gate ${id}.`];
  if (old.kind === "agent" && patched.kind === "agent") return isJudge ? judgeFaults(old, patched, role) : [];
  const isRewritten = old.kind === "command" && patched.kind === "command" && old.run !== patched.run;
  if (!isRewritten || (role.isMisshapen && !isJudge)) return [];
  return [`It changes the command of ${id}, ${isJudge ? "whose result decides the run" : "which is not at fault"}.`];
}
