// A measurement: graphs replayed on a dataset's cases, each replay as a run of its own.

import { TangleError } from "../../base/errors.ts";
import { measurementFolder } from "../../base/local-engine.ts";
import { MeasurementSpec } from "../../graph/measurement.ts";
import type { RunKind } from "../kind.ts";
import { measure } from "./measure.ts";
import { documentOf, type MeasurementShapes, progressOf } from "./progress.ts";

/** A replay's own advice is to resume its run, which the measurement does for it. */
function unfinished({ code, message, advice }: TangleError): TangleError {
  const isCap = code === "BUDGET_EXHAUSTED";
  const own = isCap || code === "CANCELLED" ? [] : [advice.nextStep, advice.fix].join("\n").split("\n");
  const again = `Finished replays are kept: run the same command again${isCap ? " with a higher cap" : ""} to go on.`;
  const nextStep = [...own.filter((line) => line && !/--resume|run (goes|can go) on/.test(line)), again].join("\n");
  const cause = isCap ? "the measurement has reached its cap" : advice.cause;
  return TangleError.fromWire({ code, message: isCap ? "The budget ran out" : message, cause, nextStep });
}

export default {
  spec: MeasurementSpec,
  input: MeasurementSpec,

  async prepare({ remote, store }, { spec: { id, arms, about } }) {
    // Its cases are folders of this machine.
    if (remote) throw new TangleError("UNSUPPORTED", "A server does not run measurements");
    if (store.runs.has(id)) throw new TangleError("IN_PROGRESS", `Run ${id} has just been started by another command`);
    return { id, task: `${arms.map((arm) => arm.id).join(", ")} on ${about.dataset}` };
  },

  async drive(run) {
    const { context, record, input } = run;
    if (input) {
      record.spec = input;
      context.store.runs.update(record.id, { spec: input });
    }
    const fault = await measure(run);
    return { error: fault && unfinished(fault) };
  },

  report: (_engine, { spec }, history) => documentOf(spec, progressOf(history)),

  canResume(_context, { id, spec, status }, input) {
    if (input && input.id !== id) throw new TangleError("CONFLICT", `Run ${id} is another measurement`);
    if (input) return true;
    if (status === "completed") return false;
    if (spec.cases.length > 0) return true;
    throw new TangleError("INVALID_STATE", `An older tangle began ${id}, and did not store what it measures`, {
      nextStep: "Run the same `tangle graph improve` command again to go on.",
    });
  },

  async remove({ store, home }, { id }) {
    const folder = measurementFolder(home, id);
    store.folders.record(folder);
    await store.folders.remove(folder);
  },
} satisfies RunKind<MeasurementShapes>;
