// The flags of `batch run`, and the request that they make.

import { BATCH_KEY, isControl, MAX_EXECUTIONS } from "../../../api/batch/names.ts";
import { BatchRequest, type BatchRequestInput, repeatedId } from "../../../api/batch/request.ts";
import { definedIn } from "../../../base/fields.ts";
import { asHarnessId, DEFAULTS, HARNESS_IDS } from "../../../base/names.ts";
import { validate, validateWhole } from "../../../base/validate.ts";
import { type Flags, type FlagValues, flag, usageError } from "../../../cli/flags.ts";
import type { Client } from "../../../client/client.ts";
import type { AgentProfile } from "../../../formats/profile/schema.ts";
import { readUserJson, resolveUserPath } from "../../../formats/user-file.ts";
import { BUDGET_FLAGS, budgetOf, MILLISECONDS } from "../../shared/flags.ts";
import { PROFILE_FLAGS, secretsFor } from "../../shared/profile.ts";
import { SOURCE_FLAGS, sourceRequest } from "../../shared/source.ts";
import { CHECK_FLAGS, checkTerms, RETRIES_FLAG, VERIFY_FLAG } from "../../shared/verify.ts";
import { pair } from "./pair.ts";
import { TASK_FLAGS, tasksOf } from "./tasks/index.ts";

export const REQUEST_FLAGS = {
  ...TASK_FLAGS,
  backend: flag.string(
    "id=type[:model]",
    "An agent to run every task, under a name of your choice; or oracle or none, to prove the tasks",
    {
      repeatable: true,
    },
  ),
  model: flag.string("provider/model", "The model, when there is one backend"),
  request: flag.string("file", "A whole batch request, as JSON", {
    conflicts: ["tasks", "task", "issue", "history", "backend", "model"],
  }),
  timeout: {
    ...MILLISECONDS,
    short: "t",
    default: DEFAULTS.promptTimeoutMs,
    description: "How long each task may take",
  },
  reps: flag.integer("n", [1, MAX_EXECUTIONS], "Run each task this many times"),
  concurrency: flag.integer("n", [1, 1000], "How many run at once; unset, it suits the cores and free memory"),
  secret: {
    ...PROFILE_FLAGS.secret,
    needs: "request",
    description: "Let the request's profiles use this stored secret",
  },
  ...BUDGET_FLAGS,
  persistent: flag.boolean("Keep the sandboxes afterwards", { needs: "reuseKey" }),
  reuseKey: flag.string("key", "A later batch with this key works in the same sandboxes", {
    format: BATCH_KEY,
    needs: "persistent",
  }),
  from: flag.string("dir", "Start each execution from a copy of this folder"),
  ...SOURCE_FLAGS,
  verify: VERIFY_FLAG,
  // A task may carry its own check, so these make sense without --verify.
  ...CHECK_FLAGS,
  retries: RETRIES_FLAG,
} as const satisfies Flags;

type Values = FlagValues<typeof REQUEST_FLAGS>;

function backendsOf({ backend, model }: Values): BatchRequestInput["backends"] {
  if (backend.length === 0) throw usageError("A batch needs a --backend", { nextStep: "Add --backend a=claude-code." });
  if (model && backend.length > 1) {
    throw usageError("--model needs exactly one --backend", {
      nextStep: "Give each its own: --backend a=pi:openai/gpt-5.5.",
    });
  }
  return backend.map((text) => {
    const [id, value] = pair(
      "--backend",
      isControl(text) ? `${text}=${text}` : text,
      "id=type or id=type:provider/model",
    );
    const [name, own] = value.split(/:(.*)/s);
    const type = isControl(name) ? name : asHarnessId(name);
    if (!type)
      throw usageError(`--backend ${text} names no harness`, { nextStep: `Use one of ${HARNESS_IDS.join(", ")}.` });
    if (own && model) throw usageError(`--model cannot be used with --backend ${text}, which has its own`);
    return { id, type, model: own || model ? { model: own || model } : undefined };
  });
}

function withDistinctIds<Item extends { id: string }>(name: string, items: Item[]): Item[] {
  const twice = repeatedId(items);
  if (twice) throw usageError(`${name} repeats the id "${twice.id}"`, { nextStep: "Give each an id of its own." });
  return items;
}

/** A request file's fields stand, except where a flag is given for them. */
export async function batchRequest(flags: Values, typed: ReadonlySet<string>, client: Client): Promise<BatchRequest> {
  const [sandbox, terms] = [sourceRequest(flags), checkTerms(flags, typed)];
  const path = flags.request && resolveUserPath(flags.request);
  const base: BatchRequestInput = path
    ? validateWhole(BatchRequest, await readUserJson(path), "FILE_INVALID", `${path} is not a valid batch request`)
    : {
        backends: withDistinctIds("--backend", backendsOf(flags)),
        tasks: withDistinctIds("--task", await tasksOf(client, flags, sandbox, terms)),
      };
  const checks = Boolean(flags.verify ?? base.verify?.command ?? base.tasks.some(({ verify }) => verify));
  if (!checks && Object.keys(terms).length > 0) {
    throw usageError("The options of a check need --verify, or tasks with their own");
  }
  const { reps, concurrency, reuseKey } = flags;
  const secrets = await Promise.all(
    base.backends.map(({ profile }) => secretsFor(profile as AgentProfile | undefined, flags.secret)),
  );
  const overrides = definedIn({
    secrets: secrets[0],
    ...sandbox,
    ...{ reps, concurrency, reuseKey, persistent: flags.persistent || undefined },
    timeoutMs: typed.has("timeout") ? flags.timeout : undefined,
    budget: budgetOf(flags) && { ...base.budget, ...definedIn(budgetOf(flags)) },
    verify: checks ? { ...base.verify, ...terms } : undefined,
  });
  return validate(BatchRequest, { ...base, ...overrides }, "LIMIT_EXCEEDED", "The batch is too large");
}
