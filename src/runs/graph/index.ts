// A graph's run: agents, commands and gates, with a checkpoint after each.

import { TangleError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import { nameOf } from "../../graph/run/report.ts";
import { GraphInput, GraphSpec, type Plan } from "../../graph/run/request.ts";
import { findVisit } from "../../graph/run/state.ts";
import type { RunKind } from "../kind.ts";
import { drive, refuseOnServer, stateOf } from "./drive.ts";
import { reportGraph, runsSharing } from "./records.ts";
import type { GraphShapes } from "./steps/step.ts";

export default {
  spec: GraphSpec,
  input: GraphInput,
  prunedAs: "graph-run",

  async prepare(context, { spec: { shell, ...spec }, sandbox }) {
    refuseOnServer(context, spec.terms);
    const given = { spec, input: { shell } };
    const { plan, rewind } = spec;
    if (!rewind) return { ...given, task: nameOf(plan as Plan), state: { baseId: newId("chg") } };
    if (sandbox) throw new TangleError("VALIDATION_ERROR", "A rewind keeps its run's files, so it takes no sandbox");
    const earlier = context.store.runs.get(rewind.runId);
    if (earlier?.kind !== "graph") throw new TangleError("NOT_FOUND", `There is no run ${rewind.runId}`);
    const state = stateOf(context.home, earlier.id);
    findVisit(state, rewind.visit);
    const { task, template, sandboxFields, project } = earlier;
    return { ...given, task, template, sandboxFields, project, state: { baseId: state.baseId } };
  },

  drive,
  report: reportGraph,

  canResume(context, { status }, input) {
    refuseOnServer(context, input?.terms);
    return status !== "completed" && !input?.signedIn;
  },

  /** Runs that were rewound from one another share checkpoints. When their owner goes, another run inherits them. */
  remove({ store }, { id, state, applied }) {
    const heir = runsSharing(store, state?.baseId ?? "").find((other) => other.id !== id);
    const checkpoints = store.changes.where("runId", id).filter(({ isCheckpoint }) => isCheckpoint);
    if (!heir || checkpoints.length === 0) return;
    store.transaction(() => {
      for (const checkpoint of checkpoints) store.changes.put({ ...checkpoint, runId: heir.id });
      store.runs.update(heir.id, { applied });
    });
  },
} satisfies RunKind<GraphShapes>;
