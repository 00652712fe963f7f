// The list of runs, with what needs the user first.
import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { PAGE_PATH } from "../../../api/dashboard.ts";
import type { Run, RunFilter } from "../../../api/run.ts";
import { formatCost } from "../../../base/format.ts";
import { changed, navigate, runAddress, useQueryParts } from "./address.ts";
import { api } from "./api.ts";
import { POLL_MS, useLoaded } from "./live.ts";
import { Age, Empty, needsUser, Problem, projectName, RunStatus, Size, useTitle, Verdict, Waiting } from "./parts.tsx";

const PAGE_SIZE = 50;
const STATES = ["needs-user", "running", "completed", "failed", "cancelled"];
const SECTIONS = ["Needs you", "Running", "Earlier"] as const;

const sectionOf = (run: Run): string => SECTIONS[needsUser(run) ? 0 : run.status === "running" ? 1 : 2];

function Row({ run }: { run: Run }): VNode {
  const { id, name, task, kind, project, agents, verdict, diff, applied, costUsd, totalTokens, createdAt } = run;
  const facts = [
    project && projectName(project),
    kind !== "prompt" && kind,
    agents?.join(", "),
    name,
    applied && "applied",
  ];
  const wants = needsUser(run) && (run.waitingFor ? `Waiting for ${run.waitingFor}` : run.error?.cause);
  return (
    <li>
      <a class="run" href={runAddress(id)}>
        <RunStatus run={run} />
        <span class="what">
          <span class="name">{task || id}</span>
          <span class="dim">{[...facts, wants].filter(Boolean).join(" · ")}</span>
        </span>
        <span class="figures">
          <span>{kind !== "batch" && <Verdict of={verdict} />}</span>
          <span>{diff && diff.files > 0 && <Size of={diff} />}</span>
          <span class="dim">{totalTokens > 0 && formatCost(costUsd)}</span>
          <span class="dim">
            <Age of={createdAt} />
          </span>
        </span>
      </a>
    </li>
  );
}

interface FilterProps {
  name: string;
  label: string;
  all: string;
  options: (string | null | undefined)[];
  textOf?(option: string): string;
}

function Filter({ name, label, all, options, textOf = String }: FilterProps): VNode {
  const value = useQueryParts()[name] ?? "";
  const known = [...new Set([...options, value])].filter(Boolean) as string[];
  const isAmbiguous = (option: string): boolean =>
    known.some((other) => other !== option && textOf(other) === textOf(option));
  return (
    <select
      aria-label={label}
      value={value}
      onChange={({ currentTarget }) => navigate(changed({ [name]: currentTarget.value }))}
    >
      <option value="">{all}</option>
      {known.map((option) => (
        <option key={option} value={option}>
          {isAmbiguous(option) ? option : textOf(option)}
        </option>
      ))}
    </select>
  );
}

export function RunList({ onNew }: { onNew(): void }): VNode {
  const { project, status, agent, search, limit: typedLimit } = useQueryParts();
  const limit = Number(typedLimit) || PAGE_SIZE;
  const query = { project, status: status as RunFilter["status"], agent, search, limit: limit + 1 };
  const list = useLoaded("runs", (signal) => api("GET /v1/runs", { query, signal }), {
    everyMs: POLL_MS,
    version: JSON.stringify(query),
  });
  const usage = useLoaded("usage", (signal) => api("GET /v1/usage", { signal })).data;
  const runs = list.data?.runs.slice(0, limit) ?? [];
  const sections = Map.groupBy(runs, sectionOf);
  const waiting = sections.get(SECTIONS[0])?.length;
  useTitle(waiting ? `(${waiting}) Runs` : "Runs");
  // A choice stays on offer when a filter hides its runs.
  const seen = useRef({ projects: new Set<string | undefined>(), agents: new Set<string>() }).current;
  for (const run of runs) {
    seen.projects.add(run.project);
    for (const name of run.agents ?? []) seen.agents.add(name);
  }
  return (
    <div class="column">
      <div class="heading">
        <h1>Runs</h1>
        <search class="filters">
          <input
            type="search"
            aria-label="Search runs"
            aria-keyshortcuts="/"
            placeholder="Search"
            value={search ?? ""}
            onInput={({ currentTarget }) => navigate(changed({ search: currentTarget.value }), { replace: true })}
          />
          <Filter
            name="project"
            label="Project"
            all="All projects"
            textOf={projectName}
            options={[...(usage?.byProject.map((row) => row.project) ?? []), ...seen.projects]}
          />
          <Filter
            name="status"
            label="State"
            all="Any state"
            options={STATES}
            textOf={(state) => state.replace("-user", " you")}
          />
          <Filter
            name="agent"
            label="Agent"
            all="All agents"
            options={[...(usage?.byAgent.map((row) => row.agent) ?? []), ...seen.agents]}
          />
        </search>
      </div>
      {list.data ? <Problem error={list.error} /> : <Waiting on={list} what="runs" />}
      {list.data?.runs.length === 0 &&
        (project || status || agent || search ? (
          <Empty title="No run matches">
            <a href={PAGE_PATH}>Clear the filters</a>
          </Empty>
        ) : (
          <Empty title="No runs yet">
            <p>Give an agent a task here, or from a project's folder:</p>
            <pre>tangle agent prompt "Fix the failing test" --from .</pre>
            <button type="button" class="primary" onClick={onNew}>
              Start a prompt
            </button>
          </Empty>
        ))}
      {SECTIONS.filter((title) => sections.has(title)).map((title) => (
        <section key={title} aria-label={title}>
          <h2 class="label">{title}</h2>
          <ul class="card rows">
            {sections.get(title)?.map((run) => (
              <Row key={run.id} run={run} />
            ))}
          </ul>
        </section>
      ))}
      {(list.data?.runs.length ?? 0) > limit && (
        <button type="button" class="more" onClick={() => navigate(changed({ limit: 2 * limit }), { replace: true })}>
          Show more
        </button>
      )}
    </div>
  );
}
