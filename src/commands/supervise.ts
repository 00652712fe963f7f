import { type SupervisorPlan, WORKER_HARNESSES } from "../api/supervisor.ts";
import { command } from "../cli/command.ts";
import { errorDocument } from "../cli/errors.ts";
import { flagName, needing } from "../cli/flags.ts";
import { usageError } from "../cli/parse-flags.ts";
import { status } from "../cli/progress.ts";
import { STDOUT, styleFor } from "../cli/terminal.ts";
import { showLiveTree, supervisorSummary, workerName } from "../cli/views/supervisor.ts";
import { createClient } from "../client/client.ts";
import { selectModel } from "../client/driving.ts";
import { selectBackend } from "../client/prompt.ts";
import { chooseTarget } from "../client/target.ts";
import type { Entry, Run } from "../runs/supervisor/state.ts";
import { supervise } from "../runs/supervisor/supervise.ts";
import { backendOf } from "./shared/flags.ts";
import { promptText } from "./shared/prompt-text.ts";
import { checkSourceFlags, createWithProgress, SOURCE_FLAGS, sourceRequest } from "./shared/source.ts";
import { VERIFY_FLAGS, verifyRequest } from "./shared/verify.ts";

const COUNT = { type: "integer", value: "n", min: 1, max: Number.MAX_SAFE_INTEGER } as const;
const RESUME_FLAGS = ["resume", "maxTokens", "maxIterations"];

function announce({ workers }: Run, entry: Entry): void {
  if (entry.type === "verified" && !entry.verification.passed) status.warn("The check failed; the supervisor is told");
  const worker = (entry.type === "turn" || entry.type === "worker") && workers.get(entry.workerId);
  if (!worker) return;
  if (entry.type === "turn")
    status.info(`${workerName(worker)}: ${entry.turn.conflicts ? "resolving conflicts" : "working"}`);
  if (entry.type === "worker")
    status[entry.status === "merged" ? "success" : "warn"](`${workerName(worker)}: ${entry.status}`);
}

export default command({
  details: [
    "A model splits the task among workers, each in its own sandbox on a copy of the folder. Their changes are merged into one diff for you to apply. The supervisor and all its workers share one budget.",
    "The supervisor calls TANGLE_ROUTER_URL with your Tangle key if that is set, and otherwise the workers' provider. With only a subscription, an agent on your login supervises.",
  ],
  args: { task: { description: "What to get done, or - to read it from stdin", optional: true } },
  flags: {
    harness: {
      type: "enum",
      value: "name",
      options: WORKER_HARNESSES,
      default: "claude-code",
      description: "The agent that workers run",
    },
    model: {
      type: "string",
      value: "id",
      format: { pattern: /^[^/\s]+\/\S+$/, expected: "provider/model, such as anthropic/claude-sonnet-4-6" },
      description: "The model of the supervisor and its workers, as provider/model",
    },
    maxTokens: { ...COUNT, default: 200_000, description: "Tokens for the whole run; cache reads do not count" },
    maxIterations: { ...COUNT, default: 50, description: "Model calls for the whole run" },
    maxWorkers: { ...COUNT, description: "Run at most this many workers at once, each on that fraction of the budget" },
    from: { type: "string", value: "dir", default: ".", description: "Work on a copy of this folder" },
    ...needing(undefined, SOURCE_FLAGS),
    ...VERIFY_FLAGS,
    resume: {
      type: "string",
      value: "run",
      format: { pattern: /^run_\w+$/, expected: "a run's id, such as run_4f9a01c2d3e5" },
      description: "Go on with a run that was interrupted, or with one that fell short if you raise its caps",
    },
  },
  examples: [
    'tangle supervise "Validate the input of every route" --verify "npm test"',
    'tangle supervise "Port both parsers" --harness opencode --model openai/gpt-5.5 --max-workers 2',
    "tangle supervise --resume run_4f9a01c2d3e5",
  ],
  check({ args, flags, typed }) {
    checkSourceFlags(flags);
    if (!flags.resume && args.task === undefined)
      throw usageError("The task is missing", { fix: 'tangle supervise "<task>"' });
    const other = Object.keys(flags).find((key) => !RESUME_FLAGS.includes(key) && typed.has(key));
    const rival = args.task === undefined ? other && flagName(other) : "A task";
    if (flags.resume && rival)
      throw usageError(`${rival} cannot be used with --resume`, { cause: "a run keeps all but its caps" });
  },
  async run({ args, flags, typed, globals, signal }) {
    const env = { ...process.env, TANGLE_API_KEY: globals.apiKey ?? process.env.TANGLE_API_KEY };
    const client = createClient(chooseTarget(globals, env), { signal });

    async function plan(): Promise<SupervisorPlan> {
      const { harness, model, maxTokens, maxIterations, maxWorkers, runtime } = flags;
      const task = await promptText(args.task ?? "", signal);
      const source = sourceRequest(flags);
      // Asked first, so that nothing is copied when no agent can run.
      const { provider } = await selectBackend(client, { backend: backendOf(harness, model), runtime });
      const lead = await selectModel(client, provider, model);
      if (!lead) status.warn(`With no API key, ${harness} supervises on your login, and the budget is approximate`);
      const { id: sandboxId } = await createWithProgress(client, source);
      return {
        task,
        harness,
        model,
        maxTokens,
        maxIterations,
        maxWorkers,
        verify: verifyRequest(flags),
        lead,
        sandboxId,
      };
    }

    const caps = {
      maxTokens: typed.has("maxTokens") ? flags.maxTokens : undefined,
      maxIterations: typed.has("maxIterations") ? flags.maxIterations : undefined,
    };
    let live: Run | undefined;
    using _tree = showLiveTree(
      () => live && { supervisor: { ...live.cost, status: live.activity }, workers: [...live.workers.values()] },
    );
    const { report, failure } = await supervise(client, flags.resume ? { id: flags.resume, caps } : await plan(), {
      onStart(run) {
        live = run;
        status.info(`Run ${run.id}`);
      },
      onEntry: announce,
    });
    const data = { ...(failure ? errorDocument(failure) : { ok: true }), ...report };
    return { data, text: `\n${supervisorSummary(report, styleFor(STDOUT))}`, failure };
  },
});
