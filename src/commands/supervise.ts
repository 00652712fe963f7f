import type { LogEntry, Run } from "../api/run.ts";
import { type SuperviseSpec, type SupervisorReport, WORKER_HARNESSES } from "../api/supervisor.ts";
import { type SuperviseEvent, type TeamState, withEntry } from "../api/supervisor-log.ts";
import { TangleError } from "../base/errors.ts";
import { promptText } from "../cli/ask.ts";
import { command } from "../cli/command.ts";
import { errorDocument } from "../cli/errors.ts";
import { flag, flagName, needing, usageError } from "../cli/flags.ts";
import { noteRun } from "../cli/output.ts";
import { animate, createSpinner, status } from "../cli/progress.ts";
import { liveTree, noticeOf, supervisorSummary } from "../cli/views/supervisor.ts";
import { createClient, withSignal } from "../client/client.ts";
import { requireOurEngine } from "../client/hosted/fit.ts";
import { getRun, type RunWatcher, readLog, resumeRun, startRun } from "../client/runs.ts";
import { chooseTarget } from "../client/target.ts";
import { addDefaults } from "./shared/defaults.ts";
import { ISSUE_FLAG, readIssue, withOwnWords } from "./shared/issue.ts";
import { detachedOutcome, failureOf, LAUNCH_FLAGS, launchOf } from "./shared/run.ts";
import { checkSourceFlags, SOURCE_FLAGS, sourceRequest } from "./shared/source.ts";
import { CHECK_FLAGS, checkTerms, VERIFY_FLAG } from "./shared/verify.ts";

const COUNT = { type: "integer", value: "n", min: 1, max: Number.MAX_SAFE_INTEGER } as const;
const RESUME_FLAGS = ["resume", "maxTokens", "maxIterations", "detach"];

export default command({
  details: [
    "A model splits the task among workers, each in its own sandbox on a copy of the folder. Their changes are merged into one diff for you to apply. The supervisor and all its workers share one budget.",
    "The supervisor calls TANGLE_ROUTER_URL with your Tangle key if that is set, and otherwise the workers' provider. With only a subscription, an agent on your login supervises.",
  ],
  args: { task: { description: "What to get done, or - to read it from stdin", optional: true } },
  flags: {
    issue: ISSUE_FLAG,
    harness: flag.enum("name", WORKER_HARNESSES, "The agent that workers run", { default: "claude-code" }),
    model: {
      type: "string",
      value: "id",
      format: { pattern: /^[^/\s]+\/\S+$/, expected: "provider/model, such as anthropic/claude-sonnet-4-6" },
      description: "The model of the supervisor and its workers, as provider/model",
    },
    maxTokens: { ...COUNT, default: 200_000, description: "Tokens for the whole run; cache reads do not count" },
    maxIterations: { ...COUNT, default: 50, description: "Model calls for the whole run" },
    maxWorkers: { ...COUNT, description: "Run at most this many workers at once, each on that fraction of the budget" },
    from: flag.string("dir", "Work on a copy of this folder", { default: "." }),
    ...needing(undefined, SOURCE_FLAGS),
    verify: VERIFY_FLAG,
    ...needing("verify", CHECK_FLAGS),
    resume: flag.string(
      "run",
      "Go on with the run of this id or name, if it was interrupted, or fell short and you raise its caps",
    ),
    ...LAUNCH_FLAGS,
  },
  examples: [
    'tangle supervise "Validate the input of every route" --verify "npm test"',
    'tangle supervise "Port both parsers" --harness opencode --model openai/gpt-5.5 --max-workers 2',
    "tangle supervise --resume run_4f9a01c2d3e5",
  ],
  defaults: (flags, given) => (given.has("resume") ? undefined : addDefaults(flags, given)),
  check({ args, flags, typed }) {
    checkSourceFlags(flags);
    if (!flags.resume && !flags.issue && args.task === undefined)
      throw usageError("The task is missing", { fix: 'tangle supervise "<task>"' });
    const other = Object.keys(flags).find((key) => !RESUME_FLAGS.includes(key) && typed.has(key));
    const rival = args.task === undefined ? other && flagName(other) : "A task";
    if (flags.resume && rival)
      throw usageError(`${rival} cannot be used with --resume`, { cause: "a run keeps all but its caps" });
  },
  async run({ args, flags, typed, globals, signal, style }) {
    const env = { ...process.env, TANGLE_API_KEY: globals.apiKey ?? process.env.TANGLE_API_KEY };
    const client = createClient(chooseTarget(globals, env), { signal });
    await requireOurEngine(client, "`tangle supervise`");
    let team: TeamState | undefined;
    using _tree = animate(() => team && liveTree(team));
    using spinner = createSpinner();

    function show(entry: LogEntry<SuperviseEvent>): void {
      const { event, data } = entry;
      spinner.follow(entry);
      if (event !== "team") return;
      if (!team) spinner[Symbol.dispose]();
      team = withEntry(team, data);
      const notice = noticeOf(data, team);
      if (notice) status[notice.level](notice.text);
    }
    const watcher: RunWatcher<SuperviseEvent> = {
      onStart(run) {
        noteRun(run);
        if (!flags.detach) status.info(`Run ${run.id}`);
      },
      onEvent: show,
    };

    async function start(): Promise<Run> {
      const { harness, model, maxTokens, maxIterations, maxWorkers } = flags;
      const own = args.task === undefined ? undefined : await promptText(args.task, signal);
      const issue = flags.issue ? await readIssue(flags.issue, flags.from, signal) : undefined;
      const [task, topic] = issue ? [withOwnWords(issue, own), issue.topic] : [own ?? ""];
      const verify = flags.verify ? { ...checkTerms(flags, typed), command: flags.verify } : undefined;
      const spec: SuperviseSpec = { task, topic, harness, model, maxTokens, maxIterations, maxWorkers, verify };
      const sandbox = sourceRequest(flags);
      const launch = await launchOf(client, flags, sandbox.source?.path);
      spinner.show("Making a sandbox");
      return startRun(client, { kind: "supervise", spec, sandbox, ...launch }, watcher);
    }

    async function resume(wanted: string): Promise<Run> {
      // The tree needs what went before, which is not announced again.
      let after: number | undefined;
      function recall({ event, data }: LogEntry<SuperviseEvent>, next?: number): void {
        if (event === "team") team = withEntry(team, data);
        after = next;
      }
      const { id, kind } = await readLog(client, wanted, {}, { onEvent: recall });
      if (kind !== "supervise") {
        throw new TangleError("NOT_FOUND", `There is no supervised run ${id}`, { fix: `tangle runs resume ${id}` });
      }
      const maxTokens = typed.has("maxTokens") ? flags.maxTokens : undefined;
      const maxIterations = typed.has("maxIterations") ? flags.maxIterations : undefined;
      const input = maxTokens || maxIterations ? { maxTokens, maxIterations } : undefined;
      return resumeRun(client, id, { input, after, detach: flags.detach, follow: !flags.detach }, watcher);
    }

    const run = await (flags.resume ? resume(flags.resume) : start());
    if (flags.detach && run.status === "running") return detachedOutcome(run);
    const failure = failureOf(run);
    const { report } = await getRun<SupervisorReport>(withSignal(client, undefined), run.id, { report: true });
    if (!report) throw failure;
    const data = { ...(failure ? errorDocument(failure) : { ok: true }), ...report };
    return { data, text: `\n${supervisorSummary(report, style)}`, failure };
  },
});
