import { ACCOUNT_ID } from "../../api/logins.ts";
import type { PromptResult } from "../../api/prompt.ts";
import { type PromptOutcome, withFailure } from "../../api/prompt-fold.ts";
import { filesToReview } from "../../api/proof.ts";
import type { Run } from "../../api/run.ts";
import type { Sandbox } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import { tangleHome } from "../../base/local-engine.ts";
import { DEFAULTS, SESSION_ID } from "../../base/names.ts";
import { promptText } from "../../cli/ask.ts";
import { errorDocument } from "../../cli/errors.ts";
import { flag, flagName, needing, usageError } from "../../cli/flags.ts";
import { noteRun, printNote } from "../../cli/output.ts";
import { status } from "../../cli/progress.ts";
import { STDERR, styleFor } from "../../cli/terminal.ts";
import { promptSummary } from "../../cli/views/prompt.ts";
import { applyChanges } from "../../client/changes.ts";
import type { Client } from "../../client/client.ts";
import { selectBackend, startPrompt } from "../../client/prompt.ts";
import { getSandbox } from "../../client/sandboxes.ts";
import { peekConfig } from "../../formats/config-file.ts";
import type { Applied } from "../../workspace/apply/working-tree.ts";
import { reportApplied, sayWaiting } from "../shared/changes.ts";
import { clientCommand } from "../shared/command.ts";
import { addDefaults, TURN_KEYS } from "../shared/defaults.ts";
import { BUDGET_FLAGS, backendOf, budgetOf, harnessFlag, TIMEOUT, unlessEmpty } from "../shared/flags.ts";
import { ATTACHMENT_FLAGS, PROFILE_FLAGS, secretsFor, secretsForTurn, withProfile } from "../shared/profile.ts";
import { detachedOutcome, failureOf, LAUNCH_FLAGS, launchOf } from "../shared/run.ts";
import { checkSourceFlags, createWithProgress, SOURCE_FLAGS, sourceRequest } from "../shared/source.ts";
import { CHECK_FLAGS, checkTerms, RETRIES_FLAG, VERIFY_FLAG } from "../shared/verify.ts";
import { CONNECTION_FLAGS, checkConnectionFlags, grantRequest } from "./shared/connections.ts";
import { createPromptDisplay } from "./shared/prompt-display.ts";

const CHECK_OPTIONS = ["retries", ...Object.keys(CHECK_FLAGS)];

type Finished = PromptOutcome & { applied?: Applied & { target: string } };

const chosenBox = async (): Promise<string | undefined> =>
  process.env.TANGLE_SANDBOX || (await peekConfig(tangleHome())).activeSandbox;

async function defaultBox(): Promise<string> {
  const box = await chosenBox();
  if (box) return box;
  throw usageError("No sandbox is chosen for this prompt", {
    nextStep: "Add --from . to work on a copy of this folder, or name a sandbox with --box or `tangle use`.",
    fix: "tangle agent prompt --help",
  });
}

async function chooseSandbox(
  client: Client,
  args: { boxOrPrompt: string; prompt?: string },
  flag: string | undefined,
  text: string,
): Promise<Sandbox> {
  if (args.prompt !== undefined) return getSandbox(client, args.boxOrPrompt);
  const sandbox = await getSandbox(client, flag ?? (await defaultBox()));
  if (![sandbox.id, sandbox.name].includes(text)) return sandbox;
  throw usageError(`"${text}" is the sandbox, and the prompt is missing`, {
    fix: `tangle agent prompt ${text} "<prompt>"`,
  });
}

async function applyResult(client: Client, result: PromptResult): Promise<Finished> {
  try {
    client.signal?.throwIfAborted();
    if (!result.changes) throw new TangleError("UNSUPPORTED", "This host reported no changes for --apply");
    const files = filesToReview(result.verification);
    if (files.length === 0)
      return { result, applied: await applyChanges(client, result.changes, { onWait: sayWaiting }) };
    throw new TangleError("PROTECTED_CHANGED", "The changes were not applied", {
      cause: `the agent changed protected files: ${files.join(", ")}`,
      nextStep: "Review them, and apply if they are what you want.",
      fix: `tangle sandbox apply ${result.sandboxId}`,
      details: { files },
    });
  } catch (thrown) {
    const error = TangleError.from(thrown);
    // Point to `sandbox apply`: it has --force and --branch, and does not pay for the turn again.
    if (error.code.startsWith("APPLY_")) error.advice.fix ??= `tangle sandbox apply ${result.sandboxId}`;
    return withFailure(result, error);
  }
}

function resultDocument({ result, failure, applied }: Finished, streamed: boolean): object {
  const document = { ...result, applied, ...(streamed && { outcome: result.status, tokenUsage: result.usage }) };
  if (!failure) return document;
  const { nextStep, fix, retryable, details } = errorDocument(failure).error;
  return { ok: false, ...document, nextStep, fix, retryable, details };
}

export default clientCommand({
  details: [
    "With `--from`, the agent works in a new sandbox holding a copy of that folder. Otherwise the sandbox is the first of two arguments, `--box`, `TANGLE_SANDBOX` or the one chosen with `tangle use`, in that order. With none of them, a `tangle.toml` implies `--from` its folder.",
    "`--verify` runs in fresh sandboxes, before and after the work, and later prompts in the sandbox keep it. The answer goes to stdout and the rest to stderr. Ctrl-C cancels the turn and keeps its work.",
  ],
  args: {
    boxOrPrompt: {
      completes: "sandboxes",
      description: "The prompt, or a sandbox's id or name when the prompt follows",
    },
    prompt: { description: "The prompt. In either place, - reads it from stdin (1 MiB at most)", optional: true },
  },
  flags: {
    box: flag.string("id", "The sandbox to work in", { completes: "sandboxes" }),
    session: flag.string("id", "Continue this conversation", { format: SESSION_ID }),
    harness: harnessFlag("name", "The agent to run"),
    model: flag.string("model", "The model, bare or as provider/model"),
    account: flag.string("id", "Use this login of `tangle login`, even with a key set", { format: ACCOUNT_ID }),
    systemPrompt: flag.string("text", "Use this system prompt for the turn"),
    ...PROFILE_FLAGS,
    ...ATTACHMENT_FLAGS,
    ...CONNECTION_FLAGS,
    timeout: { ...TIMEOUT, default: DEFAULTS.promptTimeoutMs, description: "How long the turn may take" },
    ...BUDGET_FLAGS,
    stream: flag.boolean("Show text and tool calls as they happen", { conflicts: ["detach"] }),
    interactive: flag.boolean("Open the agent's own interface here, and print a link to it. Ctrl-] detaches", {
      conflicts: [
        "stream",
        "timeout",
        "verify",
        ...CHECK_OPTIONS,
        "apply",
        "maxTokens",
        "maxSpendUsd",
        "detach",
        "name",
      ],
    }),
    from: flag.string("dir", "Work in a new sandbox, on a copy of this folder", { conflicts: ["box", "session"] }),
    ...needing("from", SOURCE_FLAGS),
    verify: VERIFY_FLAG,
    ...CHECK_FLAGS,
    retries: RETRIES_FLAG,
    noVerify: flag.boolean("Leave out the check that an earlier prompt gave this sandbox", {
      conflicts: ["verify", ...CHECK_OPTIONS],
    }),
    apply: flag.boolean("On success, apply the changes to your files", { conflicts: ["detach"] }),
    ...LAUNCH_FLAGS,
  },
  examples: [
    'tangle agent prompt "Fix the failing test" --from . --verify "npm test" --stream',
    'tangle agent prompt "Port the parser" --from . --detach --name parser',
    'tangle agent prompt "Update the changelog" --from . --harness codex --apply',
    'tangle agent prompt "Review the last commit" --from . --profile critic.json --secret wiki',
    'tangle agent prompt my-box "Now add a test for it" --session ses_4f9a',
    'tangle agent prompt my-box "Start on the issue" --interactive --harness codex',
    'tangle agent prompt my-box "Summarise my notes" --connection notes:list_directory,read_text_file',
    "tangle agent prompt my-box - --json < task.md",
  ],
  async defaults(flags, given, words) {
    const hasBox =
      !given.has("from") && (words.length > 1 || given.has("box") || given.has("session") || (await chosenBox()));
    await addDefaults(flags, given, hasBox ? { only: TURN_KEYS } : {});
  },
  check({ args, flags, typed }) {
    const option = CHECK_OPTIONS.find((key) => typed.has(key));
    if (option && flags.from && !flags.verify) throw usageError(`${flagName(option)} needs --verify`);
    checkSourceFlags(flags);
    checkConnectionFlags(flags);
    const conflictingFlag = flags.from ? "--from" : flags.box && flags.box !== args.boxOrPrompt && "--box";
    if (args.prompt === undefined || !conflictingFlag) return;
    throw usageError(`${conflictingFlag} cannot be used with two arguments`, {
      cause: "the first of two arguments already names the sandbox",
      nextStep: "If both are the prompt, put quotes around it.",
    });
  },
  async run({ args, flags, typed, fromFile, client, ...context }) {
    const { globals, signal } = context;
    const text = await promptText(args.prompt ?? args.boxOrPrompt, signal);
    const backendFromFlags = backendOf(flags.harness, flags.model, flags.account);
    const backend = await withProfile(backendFromFlags, flags, signal);
    const grants = await grantRequest(client, flags, backend);
    const sandbox = flags.from ? undefined : await chooseSandbox(client, args, flags.box, text);
    const secrets = sandbox
      ? await secretsForTurn(client, sandbox, backend?.profile, flags.secret)
      : await secretsFor(backend?.profile, flags.secret);
    const newSandbox = sandbox ? undefined : { ...sourceRequest(flags), backend, secretNames: flags.secret };
    const turnFields = {
      text,
      // A new sandbox is created with the profile, so sending it with the turn too would apply it twice.
      backend: sandbox ? backend : backendFromFlags,
      ...grants,
      sessionId: flags.session,
      requireSession: flags.session ? true : undefined,
      systemPrompt: flags.systemPrompt,
    };
    if (flags.interactive) {
      // Asked first, so that nothing is copied when no agent can run.
      if (newSandbox) await selectBackend(client, { backend, runtime: flags.runtime });
      const { id } = sandbox ?? (await createWithProgress(client, newSandbox ?? {}));
      if (newSandbox) status.info(`Working in sandbox ${id}`);
      const { promptInteractively } = await import("../shared/interactive.ts");
      return promptInteractively(client, id, { ...turnFields, secrets }, context);
    }

    const spec = {
      ...turnFields,
      sandboxId: sandbox?.id,
      timeoutMs: flags.timeout,
      budget: budgetOf(flags),
      verify: flags.noVerify
        ? null
        : unlessEmpty({ ...checkTerms(flags, typed), onlyIfChanged: fromFile.has("verify") || undefined }),
      reportChanges: !sandbox || flags.apply || flags.detach,
    };
    const launch = await launchOf(client, flags, (newSandbox ?? sandbox)?.source?.path);
    using display = createPromptDisplay({ stream: flags.stream, json: globals.json }, signal);
    const request = { ...launch, spec, sandbox: newSandbox, secrets };
    const { run, turn, sandboxDeleted } = await startPrompt(client, request, display.update, noteRun);
    display.finish(turn?.result.response);
    if (flags.detach) return detachedOutcome(run as Run);
    if (!turn) throw failureOf(run as Run);

    // Prefer the run's error to the turn's: only it has the `tangle runs resume` command.
    if (run?.error && ["TIMEOUT", "CANCELLED"].includes(run.error.code)) turn.failure = failureOf(run);
    const finished: Finished = flags.apply && !turn.failure ? await applyResult(client, turn.result) : turn;
    const { result, failure, applied } = finished;
    if (!globals.json && !sandboxDeleted) {
      const summary = promptSummary({ ...result, runId: run?.id }, !applied, styleFor(STDERR));
      printNote(`\n${summary}${failure || applied ? "\n" : ""}`);
    }
    if (applied) reportApplied(applied);
    return { data: { runId: run?.id, ...resultDocument(finished, flags.stream), sandboxDeleted }, failure };
  },
});
