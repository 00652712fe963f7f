// Two results of one run, side by side.
import type { VNode } from "preact";
import type { BatchResult } from "../../../../api/batch/result.ts";
import type { RunResult } from "../../../../api/run.ts";
import { formatCost, formatDuration, plural } from "../../../../base/format.ts";
import { DiffView } from "../diff/view.tsx";
import { useLoaded } from "../live.ts";
import { Empty, Pane, Verdict, Waiting } from "../parts.tsx";
import { savedChanges } from "./work.tsx";

export function Compared({
  name,
  result,
  execution,
}: {
  name: string;
  result?: RunResult;
  execution?: BatchResult;
}): VNode {
  const id = result?.changesId;
  const changes = useLoaded(`${id}`, async (signal) => (id ? savedChanges(id, signal) : null));
  const figures = execution && [
    formatDuration(execution.durationMs),
    plural(execution.usage.totalTokens, "token"),
    formatCost(execution.costUsd),
  ];
  return (
    <Pane label={name}>
      <h2>{name}</h2>
      <p class="facts">
        <Verdict of={result?.verdict} />
        {figures?.map((figure) => (
          <span key={figure}>{figure}</span>
        ))}
      </p>
      {changes.data ? (
        <DiffView changes={changes.data} />
      ) : id ? (
        <Waiting on={changes} what="the diff" />
      ) : (
        <Empty title="It has no diff" />
      )}
    </Pane>
  );
}
