// One run: what it is doing, what it changed, what that proved, and what it wants.
import type { VNode } from "preact";
import { useCallback, useLayoutEffect, useMemo, useState } from "preact/hooks";
import type { BatchDocument } from "../../../../api/batch/result.ts";
import { PAGE_PATH } from "../../../../api/dashboard.ts";
import type { FleetRun } from "../../../../api/fleet-run.ts";
import { type GraphReport, spelledCost } from "../../../../api/graph/report.ts";
import type { PromptEvent } from "../../../../api/prompt.ts";
import type { LogEntry, RunDetails } from "../../../../api/run.ts";
import type { SupervisorReport } from "../../../../api/supervisor.ts";
import type { Verification } from "../../../../api/verification.ts";
import { formatDuration, plural } from "../../../../base/format.ts";
import { Transcript } from "../../../parts/transcript.ts";
import { printable } from "../../../text.ts";
import { changed, navigate, runAddress, useQueryParts } from "../address.ts";
import { api, isLocal } from "../api.ts";
import type { Comment } from "../diff/file.tsx";
import { DiffView } from "../diff/view.tsx";
import { POLL_MS, statusChanges, useLoaded, useLog } from "../live.ts";
import { Age, Choices, Empty, Pane, projectName, RunStatus, useTitle, Verdict, Waiting } from "../parts.tsx";
import { useKept } from "../store.ts";
import { Actions } from "./actions.tsx";
import { Asks, Composer } from "./answers.tsx";
import { Checks } from "./checks.tsx";
import { Compared } from "./compare.tsx";
import { Drawing, Execution, Fleet, Matrix, readBatch, resultName, Team } from "./kinds.tsx";
import { Activity, Lines, MAX_TOOL_CHARACTERS } from "./transcript.tsx";
import { Timeline, useWork } from "./work.tsx";

const TABS = { overview: "Overview", changes: "Changes", check: "Check" };
const MAX_PROMPT_CHARACTERS = 20_000;

/** What a prompt's log has told so far. */
class Turn {
  readonly transcript = new Transcript(MAX_TOOL_CHARACTERS);
  sessionId?: string;
  model?: string;
  /** Where there were several attempts, the one that the log is of. */
  attempt?: string;
  verification?: Verification;

  readonly add = (logged: LogEntry): void => {
    const entry = logged as LogEntry<PromptEvent>;
    this.transcript.add(entry);
    if (entry.event === "execution.started")
      [this.sessionId, this.model] = [entry.data.sessionId, entry.data.backend?.model];
    if (entry.event === "attempt.chosen") this.attempt = entry.data.name;
    if (entry.event === "verify.completed") this.verification = entry.data;
    if (entry.event === "verify.retry") this.verification = undefined;
  };
}

function Facts({ run, model }: { run: RunDetails; model?: string }): VNode {
  const { id, kind, project, agents, totalTokens, costUsd, createdAt, endedAt, applied, prompt } = run;
  const took = endedAt && formatDuration(Date.parse(endedAt) - Date.parse(createdAt));
  const spent = totalTokens > 0 ? [plural(totalTokens, "token"), spelledCost(costUsd)] : [];
  const texts = [kind !== "prompt" && kind, agents?.join(", "), model, took, ...spent, applied && "applied"];
  return (
    <p class="facts">
      <RunStatus run={run} />
      {kind !== "batch" && <Verdict of={run.verdict} />}
      {project && (
        <a href={`${PAGE_PATH}?${new URLSearchParams({ project })}`} title={project}>
          {projectName(project)}
        </a>
      )}
      {texts.map((text) => text && <span key={text}>{text}</span>)}
      <Age of={createdAt} />
      <code>{id}</code>
      {prompt?.continues && <a href={runAddress(prompt.continues)}>Earlier turn</a>}
    </p>
  );
}

function ResultChoice(props: {
  part: "result" | "against";
  label: string;
  none?: string;
  names: string[];
  value?: string;
}): VNode {
  const { part, label, none, names, value = "" } = props;
  return (
    <select
      aria-label={label}
      value={value}
      onChange={({ currentTarget }) => navigate(changed({ [part]: currentTarget.value, step: undefined }))}
    >
      {none && <option value="">{none}</option>}
      {names.map((name) => (
        <option key={name} value={name}>
          {name}
        </option>
      ))}
    </select>
  );
}

function useReport({ id, kind, status, endedAt }: RunDetails) {
  async function load(signal: AbortSignal): Promise<unknown> {
    if (kind === "prompt") return null;
    if (kind === "batch") return readBatch(id, signal);
    return (await api("GET /v1/runs/{id}", { params: { id }, query: { report: true }, signal })).report ?? null;
  }
  const everyMs = status === "running" && kind !== "prompt" ? POLL_MS : undefined;
  const loaded = useLoaded(id, load, { everyMs, version: `${status} ${endedAt}` });
  const as = <Report,>(...kinds: string[]): Report | undefined =>
    kinds.includes(kind) && loaded.data ? (loaded.data as Report) : undefined;
  return {
    loaded,
    batch: as<BatchDocument>("batch", "measurement"),
    graph: as<GraphReport>("graph"),
    team: as<SupervisorReport>("supervise"),
    fleet: as<FleetRun>("fleet"),
  };
}

function RunView({ run, turn, hasLog }: { run: RunDetails; turn: Turn; hasLog: boolean }): VNode {
  const { id, kind, results, prompt, refusedHosts } = run;
  const { tab = "overview", result: wanted, against, step } = useQueryParts();
  const { loaded, batch, graph, team, fleet } = useReport(run);
  const isMatrix = kind === "batch" || kind === "measurement";
  const usual = isMatrix ? undefined : (results.find(({ best }) => best) ?? results[0]);
  const firstAtWork = run.status === "running" ? fleet?.sandboxes[0]?.agentIds[0] : undefined;
  const name = wanted ?? usual?.name ?? firstAtWork;
  const resultNamed = (one?: string) => results.find((result) => result.name === one);
  const executionNamed = (one?: string) => batch?.results.find((execution) => resultName(execution, batch) === one);
  const [result, execution] = [resultNamed(name), executionNamed(name)];
  const names = batch?.results.map((one) => resultName(one, batch)) ?? results.map((one) => one.name);
  const work = useWork(run, name, Number(step) || undefined);

  // Among attempts, the log and the conversation are those of one.
  const isTheTurns = kind === "prompt" && (results.length < 2 || result?.name === turn.attempt);
  const conversation = { run, result, sessionId: turn.sessionId };
  const canFollowUp = isTheTurns && turn.sessionId !== undefined && result?.sandboxId !== undefined;
  const [comments, setComments] = useKept<Comment[]>(`comments ${id}`, []);
  const review = useMemo(() => (canFollowUp ? { comments, setComments } : undefined), [canFollowUp, comments]);
  const [ticked, setTicked] = useState<string[]>([]);
  const picked = ticked.filter((path) => work.data?.files.some((file) => file.path === path));
  // With no paths, an apply would take every file.
  const hasOnlyHiddenTicks = Boolean(work.data) && ticked.length > 0 && picked.length === 0;
  useLayoutEffect(() => setTicked([]), [name]);
  const onPick = useCallback(
    (path: string) => setTicked((old) => (old.includes(path) ? old.filter((one) => one !== path) : [...old, path])),
    [],
  );

  const composer = review && <Composer conversation={conversation} review={review} />;
  const changes = (isWide: boolean): VNode => (
    <Pane label="Changes">
      <Timeline {...work} />
      {work.data === undefined && <Waiting on={work} what="the changes" />}
      {work.data === null && (
        <Empty title={run.status === "running" ? "No changes yet" : "There is no diff"}>
          {run.status === "running" && <p>They show here as the work goes on.</p>}
        </Empty>
      )}
      {work.data && (
        <DiffView changes={work.data} {...{ isWide, review, picked }} onPick={isLocal ? onPick : undefined}>
          {!isLocal && (
            <span class="dim">
              To take it: <code>tangle apply {id}</code>
            </span>
          )}
        </DiffView>
      )}
    </Pane>
  );

  function activity(): VNode {
    if (execution)
      return (
        <Activity follows>
          <Execution run={run} of={execution} />
        </Activity>
      );
    if (graph)
      return (
        <Activity>
          <Drawing report={graph} />
        </Activity>
      );
    if (team)
      return (
        <Activity>
          <Team report={team} />
        </Activity>
      );
    if (fleet)
      return (
        <Activity>
          <Fleet run={run} report={fleet} shown={name} />
        </Activity>
      );
    return (
      <Activity follows>
        {prompt && <p class="said asked">{printable(prompt.text.slice(0, MAX_PROMPT_CHARACTERS))}</p>}
        {hasLog ? <Lines lines={turn.transcript.lines} /> : <Waiting on={loaded} what="the transcript" />}
        {hasLog && run.status === "running" && <p class="loading">Working</p>}
      </Activity>
    );
  }

  function body(): VNode {
    if (isMatrix && !name)
      return batch ? (
        <div class="pane">
          <Matrix run={run} batch={batch} />
        </div>
      ) : (
        <Waiting on={loaded} what="the results" />
      );
    if (name && against) {
      const sides = [name, against].map((one) => (
        <Compared key={one} name={one} result={resultNamed(one)} execution={executionNamed(one)} />
      ));
      return <div class="panes even">{sides}</div>;
    }
    if (tab === "changes")
      return (
        <div class="stack">
          {changes(true)}
          {comments.length > 0 && composer}
        </div>
      );
    if (tab === "check") {
      const verification = isTheTurns ? turn.verification : (execution ?? graph ?? team)?.verification;
      return (
        <Pane label="Check">
          <Checks verification={verification} result={result} />
        </Pane>
      );
    }
    return (
      <div class="panes">
        <div class="stack card">
          {activity()}
          {composer}
        </div>
        {changes(false)}
      </div>
    );
  }

  return (
    <div class="run-page">
      <div class="heading">
        <h1 title={run.task}>{run.task || id}</h1>
        <Actions key={name} {...{ run, result, work, picked, hasOnlyHiddenTicks }} onUntick={() => setTicked([])} />
      </div>
      <Facts run={run} model={turn.model} />
      <Asks conversation={conversation} gates={graph?.waitingAt} />
      {refusedHosts && (
        <p class="odd">
          The network limit refused {refusedHosts.join(", ")}. <code>--allow-host</code> lets one through.
        </p>
      )}
      {(name || !isMatrix) && (
        <div class="tab-row">
          <Choices
            label="Parts of the run"
            look="tabs"
            links={Object.entries(TABS).map(([one, text]) => [
              text,
              changed({ tab: one === "overview" ? undefined : one, against: undefined }),
              one === tab && !against,
            ])}
          />
          {(isMatrix || names.length > 1) && (
            <div class="filters">
              {isMatrix && <a href={runAddress(id)}>All results</a>}
              <ResultChoice part="result" label="Result" names={names} value={name} />
              <ResultChoice
                part="against"
                label="Compare with"
                none="Compare with…"
                names={names.filter((one) => one !== name)}
                value={against}
              />
            </div>
          )}
        </div>
      )}
      {body()}
    </div>
  );
}

export function RunPage({ id }: { id: string }): VNode {
  const [turn] = useState(() => new Turn());
  const hasLog = useLog(id, turn.add);
  const load = (signal: AbortSignal) => api("GET /v1/runs/{id}", { params: { id }, query: { prompt: true }, signal });
  const run = useLoaded(id, load, { everyMs: POLL_MS, version: statusChanges.use() });
  useTitle(run.data?.task ?? "Run");
  if (run.data) return <RunView run={run.data} turn={turn} hasLog={hasLog} />;
  return (
    <div class="column">
      <Waiting on={run} what="the run" />
      {run.error && <a href={PAGE_PATH}>See all runs</a>}
    </div>
  );
}
