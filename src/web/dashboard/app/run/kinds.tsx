// What each kind of run looks like while it works: a batch's matrix, a graph's drawing, a team's tree.
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { BatchDocument, BatchResult } from "../../../../api/batch/result.ts";
import type { FleetRun } from "../../../../api/fleet-run.ts";
import { outline } from "../../../../api/graph/outline.ts";
import {
  describeEnding,
  type GraphReport,
  VISIT_MARKS,
  type VisitReport,
  visitFacts,
} from "../../../../api/graph/report.ts";
import type { RunDetails } from "../../../../api/run.ts";
import type { SupervisorReport } from "../../../../api/supervisor.ts";
import { TangleError } from "../../../../base/errors.ts";
import { formatCost, plural } from "../../../../base/format.ts";
import { chartOf, comparison, grid, sizeOf } from "../../../batch-report/summary.ts";
import { picture, progressOf } from "../../../graph/picture.ts";
import { errorBlock } from "../../../parts/blocks.ts";
import { Transcript } from "../../../parts/transcript.ts";
import { printable } from "../../../text.ts";
import { address, changed, runAddress } from "../address.ts";
import { events } from "../api.ts";
import { DiffView } from "../diff/view.tsx";
import { useLoaded } from "../live.ts";
import { Shared, Status, Waiting } from "../parts.tsx";
import { Markdown } from "./markdown.tsx";
import { Fold, Lines, MAX_TOOL_CHARACTERS } from "./transcript.tsx";
import { savedChanges } from "./work.tsx";

/** As `apply --result` takes it. */
export const resultName = ({ taskId, backendId, rep }: BatchResult, { reps }: BatchDocument): string =>
  `${taskId}/${backendId}${reps > 1 ? `#${rep}` : ""}`;

/** As far as it has got. */
export async function readBatch(id: string, signal: AbortSignal): Promise<BatchDocument> {
  const results: BatchResult[] = [];
  for await (const { event, data } of events("GET /v1/batches/{id}", { params: { id }, signal })) {
    if (event === "task.completed" || event === "task.failed") results.push(data);
    if (event === "batch.completed") return { ...data, results };
  }
  throw new TangleError("STREAM_INTERRUPTED", "The connection was lost before the batch was read");
}

export function Matrix({ run, batch }: { run: RunDetails; batch: BatchDocument }): VNode {
  const [table, matrix, chart] = useMemo(
    () =>
      [
        comparison(batch),
        grid(batch, (one) => runAddress(run.id, { result: resultName(one, batch) })),
        chartOf(batch),
      ] as const,
    [batch],
  );
  return (
    <div class="matrix">
      <div class="card padded whole">
        <h2>{sizeOf(batch)}</h2>
        <Shared of={table} scrolls="Comparison" />
      </div>
      <div class="card padded">
        <Shared of={matrix} scrolls="Results" />
        <p class="dim">Choose a result to read it, apply it, or compare it with another.</p>
      </div>
      <div class="card padded">
        <Shared of={chart} />
      </div>
    </div>
  );
}

export function Execution({ run, of }: { run: RunDetails; of: BatchResult }): VNode {
  const loaded = useLoaded(`${run.id} ${of.index}`, async (signal) => {
    const transcript = new Transcript(MAX_TOOL_CHARACTERS);
    // A measurement's replays are deleted once they are graded.
    if (run.kind !== "batch") return [];
    const params = { id: run.id, index: String(of.index) };
    try {
      for await (const event of events("GET /v1/batches/{id}/results/{index}/transcript", { params, signal }))
        transcript.add(event);
    } catch (thrown) {
      // A turn that failed ends in its error, which is shown below.
      if (transcript.lines.length === 0 && !of.error) throw thrown;
    }
    return transcript.lines;
  });
  return (
    <>
      {loaded.data ? <Lines key={of.index} lines={loaded.data} /> : <Waiting on={loaded} what="the transcript" />}
      {loaded.data?.length === 0 && !of.error && (
        <p class="dim">This result has no transcript. The Check tab has its verdict.</p>
      )}
      {of.error && <p class="said failed">{printable(of.error)}</p>}
    </>
  );
}

function VisitDiff({ id, from }: { id: string; from?: string }): VNode {
  const changes = useLoaded(id, (signal) => savedChanges(id, signal));
  return changes.data ? <DiffView changes={changes.data} from={from} /> : <Waiting on={changes} what="the diff" />;
}

function Visit({ visit, anchor }: { visit: VisitReport; anchor: string }): VNode {
  const { id, status, route, error, transcript = [], result, changesId, fromChangesId } = visit;
  const summary = (
    <>
      <span class={`mark ${status}`} aria-hidden="true">
        {VISIT_MARKS[status]}
      </span>
      <span class="name">
        {id}
        {route && ` → ${route.to}`}
      </span>
      <span class="dim">{visitFacts(visit)}</span>
    </>
  );
  return (
    <Fold look="visit" id={anchor} isOpen={address.use().hash === `#${anchor}` || undefined} summary={summary}>
      {() => (
        <>
          {error && <Shared of={errorBlock(error)} />}
          <Lines lines={transcript} />
          {result !== undefined && (
            <pre>{printable(JSON.stringify(result, null, 2).slice(0, MAX_TOOL_CHARACTERS))}</pre>
          )}
          {changesId && changesId !== fromChangesId && <VisitDiff id={changesId} from={fromChangesId} />}
        </>
      )}
    </Fold>
  );
}

export function Drawing({ report }: { report: GraphReport }): VNode {
  const progress = useMemo(() => progressOf(report), [report]);
  const drawn = useMemo(() => picture(outline(report.graph), progress), [progress]);
  return (
    <>
      <Shared of={drawn} scrolls="Drawing" />
      {report.ending && <p class="name">{describeEnding(report.ending)}</p>}
      <h2 class="label">{plural(report.visits.length, "visit")}</h2>
      {report.visits.map((visit) => (
        <Visit key={visit.id} visit={visit} anchor={progress.anchorOf(visit)} />
      ))}
    </>
  );
}

function Member(props: {
  name: string;
  status: string;
  costUsd: number | null;
  task?: string;
  said?: string;
  href?: string;
  isShown?: boolean;
}): VNode {
  const { name, status, costUsd, task, said, href, isShown } = props;
  return (
    <div class="member">
      <div>
        {href ? (
          <a class="name" href={href}>
            {name}
          </a>
        ) : (
          <span class="name">{name}</span>
        )}
        <Status of={status} />
        {status !== "running" && <span class="dim">{formatCost(costUsd)}</span>}
        {isShown && <b>Its changes are shown</b>}
      </div>
      {task && <p class="said dim">{printable(task)}</p>}
      {said && <Markdown text={printable(said)} />}
    </div>
  );
}

export const Team = ({ report }: { report: SupervisorReport }): VNode => (
  <>
    <Member name="Supervisor" status={report.status} costUsd={report.supervisor.costUsd} said={report.summary} />
    <ul class="tree" aria-label="Workers">
      {report.workers.map(({ workerId, label, status, costUsd, task, message }) => (
        <li key={workerId}>
          <Member name={label} said={message} {...{ status, costUsd, task }} />
        </li>
      ))}
    </ul>
  </>
);

export function Fleet({ run, report, shown }: { run: RunDetails; report: FleetRun; shown?: string }): VNode {
  const finished = new Map(report.results.map((result) => [result.agentId, result]));
  const agentIds = new Set([...report.sandboxes.flatMap((machine) => machine.agentIds), ...finished.keys()]);
  return (
    <>
      <p class="name">
        {plural(report.sandboxes.length, "machine")}, {finished.size} of {plural(agentIds.size, "agent")} finished
      </p>
      <ul class="tree" aria-label="Agents">
        {[...agentIds].map((agentId) => {
          const { status = run.status, costUsd = null, result, error, changes } = finished.get(agentId) ?? {};
          return (
            <li key={agentId}>
              <Member
                name={agentId}
                said={error ?? result}
                isShown={agentId === shown}
                href={changes || status === "running" ? changed({ result: agentId, step: undefined }) : undefined}
                {...{ status, costUsd }}
              />
            </li>
          );
        })}
      </ul>
    </>
  );
}
