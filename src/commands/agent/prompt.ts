import { ACCOUNT_ID } from "../../api/logins.ts";
import type { PromptSpecInput } from "../../api/prompt.ts";
import type { Run } from "../../api/run.ts";
import type { Backend } from "../../api/sandbox.ts";
import { DEFAULTS, type HarnessId, LIMITS, SESSION_ID } from "../../base/names.ts";
import { flag, flagName, needing, usageError } from "../../cli/flags.ts";
import { noteRun } from "../../cli/output.ts";
import { flagValues } from "../../cli/parse-flags.ts";
import { status } from "../../cli/progress.ts";
import { requireOurEngine } from "../../client/hosted/fit.ts";
import { selectBackend, startPrompt } from "../../client/prompt.ts";
import { resolveUserPath } from "../../formats/user-file.ts";
import { chosenBox } from "../shared/chosen-box.ts";
import { clientCommand } from "../shared/command.ts";
import { addDefaults, TURN_KEYS } from "../shared/defaults.ts";
import { BUDGET_FLAGS, backendOf, budgetOf, harnessFlag, TIMEOUT, unlessEmpty } from "../shared/flags.ts";
import { ATTACHMENT_FLAGS, PROFILE_FLAGS, secretsFor, secretsForTurn, withProfile } from "../shared/profile.ts";
import { detachedOutcome, LAUNCH_FLAGS, launchOf } from "../shared/run.ts";
import { checkSourceFlags, createWithProgress, SOURCE_FLAGS, sourceRequest } from "../shared/source.ts";
import { CHECK_FLAGS, checkTerms, RETRIES_FLAG, VERIFY_FLAG } from "../shared/verify.ts";
import { CONNECTION_FLAGS, checkConnectionFlags, grantRequest } from "./shared/connections.ts";
import { chooseSandbox, findConversation } from "./shared/conversation.ts";
import { createPromptDisplay } from "./shared/prompt-display.ts";
import { endPrompt } from "./shared/prompt-ending.ts";
import { readTask, TASK_FLAGS } from "./shared/task.ts";

const CHECK_OPTIONS = ["retries", ...Object.keys(CHECK_FLAGS)];
/** What a file of defaults may still set for a conversation, which has its own agent and sandbox. */
const FOR_EACH_TURN = ["from", "timeout", "maxTokens", "maxSpendUsd", "verify", ...CHECK_OPTIONS];
const NOT_WITH_ATTEMPTS = ["box", "session", "continue", "stream", "interactive"];

const FLAGS = {
  box: flag.string("id", "The sandbox to work in", { completes: "sandboxes" }),
  ...TASK_FLAGS,
  continue: flag.boolean("Go on with this folder's latest conversation, on your files as they are now", {
    short: "c",
    conflicts: ["box"],
  }),
  resolve: flag.boolean("Have the agent settle a conflict between its work and your changes", { needs: "continue" }),
  session: flag.string("name", "Go on with the conversation of this name, or start it", { format: SESSION_ID }),
  harness: {
    ...harnessFlag("name", "The agent to run. Several take turns among the attempts"),
    repeatable: true as const,
  },
  attempts: flag.integer(
    "n",
    [1, LIMITS.attempts],
    "Try this many times side by side, under one budget, and take the best",
  ),
  model: flag.string("model", "The model, bare or as provider/model"),
  account: flag.string("id", "Use this login of `tangle login`, even with a key set", { format: ACCOUNT_ID }),
  systemPrompt: flag.string("text", "Use this system prompt for the turn"),
  personal: flag.boolean("Bring your own instructions, skills and commands for the agent"),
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
      "continue",
      "image",
      "pr",
    ],
  }),
  from: flag.string("dir", "Work in a new sandbox, on a copy of this folder", { conflicts: ["box"] }),
  ...needing("from", SOURCE_FLAGS),
  verify: VERIFY_FLAG,
  ...CHECK_FLAGS,
  retries: RETRIES_FLAG,
  noVerify: flag.boolean("Leave out the check that an earlier prompt gave this sandbox", {
    conflicts: ["verify", ...CHECK_OPTIONS],
  }),
  apply: flag.boolean("On success, apply the changes to your files", { conflicts: ["detach"] }),
  pr: flag.boolean("Push the changes and open or update a pull request, as `tangle pr` does", {
    conflicts: ["detach"],
  }),
  ...LAUNCH_FLAGS,
} as const;

const attemptCount = ({ attempts, harness = [] }: { attempts?: number; harness?: HarnessId[] }): number =>
  attempts ?? Math.max(harness.length, 1);

export default clientCommand({
  details: [
    "With `--from`, the agent works in a new sandbox holding a copy of that folder. Otherwise the sandbox is the first of two arguments, `--box`, `TANGLE_SANDBOX` or the one chosen with `tangle use`, in that order. With none of them, a `tangle.toml` implies `--from` its folder.",
    "`--verify` runs in fresh sandboxes, before and after the work, and later prompts in the sandbox keep it. The answer goes to stdout and the rest to stderr. Ctrl-C cancels the turn and keeps its work.",
  ],
  args: {
    boxOrPrompt: {
      completes: "sandboxes",
      description: "The prompt, or a sandbox's id or name when the prompt follows",
      optional: true,
    },
    prompt: { description: "The prompt. In either place, - reads it from stdin (1 MiB at most)", optional: true },
  },
  flags: FLAGS,
  examples: [
    'tangle agent prompt "Fix the failing test" --from . --verify "npm test" --stream',
    "tangle agent prompt --issue 42 --pr",
    'tangle agent prompt --continue "Handle the empty list too"',
    "tangle agent prompt --from-pr 57",
    'tangle agent prompt "Speed up the parser" --attempts 4 --harness claude-code --harness codex --verify "npm test"',
    'tangle agent prompt "Port the parser" --from . --detach --name parser',
    'tangle agent prompt "Update the changelog" --from . --harness codex --apply',
    'tangle agent prompt "Review the last commit" --from . --profile critic.json --secret wiki',
    'tangle agent prompt my-box "Now add a test for it" --session ses_4f9a',
    'tangle agent prompt my-box "Start on the issue" --interactive --harness codex',
    'tangle agent prompt my-box "Summarise my notes" --connection notes:list_directory,read_text_file',
    "tangle agent prompt my-box - --json < task.md",
  ],
  async defaults(flags, given, words) {
    const needsOwn = given.get("continue") || given.has("fromPr") || attemptCount(Object.fromEntries(given)) > 1;
    const hasBox = !given.has("from") && (words.length > 1 || given.has("box") || (!needsOwn && (await chosenBox())));
    const impliesFrom = Boolean(needsOwn || given.has("issue") || given.has("session") || given.get("pr"));
    await addDefaults(flags, given, hasBox ? { only: [...TURN_KEYS, "personal"] } : { impliesFrom });
  },
  check({ args, flags, typed }) {
    if (args.boxOrPrompt === undefined && !flags.issue && !flags.fromPr) throw usageError("Missing <box-or-prompt>");
    const option = CHECK_OPTIONS.find((key) => typed.has(key));
    if (option && flags.from && !flags.verify && !flags.continue && !flags.session)
      throw usageError(`${flagName(option)} needs --verify`);
    if (flags.image.length > LIMITS.images) throw usageError(`A prompt takes at most ${LIMITS.images} images`);
    checkSourceFlags(flags);
    checkConnectionFlags(flags);
    if (attemptCount(flags) < flags.harness.length)
      throw usageError("--attempts must be at least the number of agents");
    if (attemptCount(flags) > 1) {
      const rival = NOT_WITH_ATTEMPTS.find((key) => typed.has(key));
      if (rival) throw usageError(`${flagName(rival)} cannot be used with several attempts`);
      if (!flags.verify) throw usageError("Several attempts need --verify", { cause: "the check tells which is best" });
    }
    const other = ["from", "continue", "fromPr", "attempts"].find((key) => typed.has(key));
    const rival = other ? flagName(other) : flags.box && flags.box !== args.boxOrPrompt && "--box";
    if (args.prompt === undefined || !rival) return;
    throw usageError(`${rival} cannot be used with two arguments`, {
      cause: "the first of two arguments already names the sandbox",
      nextStep: "If both are the prompt, put quotes around it.",
    });
  },
  async run({ args, flags: given, typed: set, fromFile, client, ...context }) {
    const { globals, signal } = context;
    const hasAttempts = attemptCount(given) > 1;
    if (given.pr || hasAttempts) await requireOurEngine(client, given.pr ? "--pr" : "--attempts");
    const { ref, ...task } = await readTask(args.prompt ?? args.boxOrPrompt, given, signal);
    const earlier = given.from && (given.continue || given.session) ? await findConversation(client, given) : undefined;
    const typed = new Set([...set].filter((key) => !earlier || !fromFile.has(key) || FOR_EACH_TURN.includes(key)));
    const kept = Object.entries(given).filter(([key]) => typed.has(key));
    const flags = flagValues(FLAGS, new Map(kept)) as typeof given;

    const backendFromFlags = backendOf(hasAttempts ? undefined : flags.harness[0], flags.model, flags.account);
    const backend = await withProfile(backendFromFlags, flags, signal);
    const grants = await grantRequest(client, flags, backend);
    const box = flags.from
      ? undefined
      : await chooseSandbox(client, args.prompt && args.boxOrPrompt, flags.box, task.text);
    const sandbox = box ?? earlier?.sandbox;
    const secrets = sandbox
      ? await secretsForTurn(client, sandbox, backend?.profile, flags.secret)
      : await secretsFor(backend?.profile, flags.secret);
    const source = sourceRequest({
      ...flags,
      from: earlier?.source?.path ?? flags.from,
      include: [...flags.include, ...(earlier?.source?.include ?? [])],
    });
    const newSandbox = sandbox
      ? earlier?.source && source
      : { ...source, source: { ...source.source, ref }, backend, secretNames: flags.secret };
    const sandboxFlag = earlier && !earlier.source && Object.keys(SOURCE_FLAGS).find((key) => typed.has(key));
    if (sandboxFlag)
      throw usageError(`${flagName(sandboxFlag)} cannot be changed for this conversation`, {
        cause: "it did not begin from your files",
      });
    const folder = (newSandbox ?? sandbox)?.source?.path;
    if (flags.pr)
      await (await import("../../forge/publish.ts")).findDestination({ cwd: folder ?? resolveUserPath("."), signal });
    // A server cannot read the user's home, which matters only if they asked for that now.
    const isPersonalSet = typed.has("personal") && (client.target.kind === "local" || !fromFile.has("personal"));
    const turnFields = {
      // A new sandbox is created with the profile, so sending it with the turn too would apply it twice.
      backend: sandbox ? backend : backendFromFlags,
      ...grants,
      sessionId: flags.session,
      systemPrompt: flags.systemPrompt,
      personal: isPersonalSet ? flags.personal : undefined,
    };
    if (flags.interactive) {
      // Asked first, so that nothing is copied when no agent can run.
      if (!sandbox) await selectBackend(client, { backend, runtime: flags.runtime });
      const { id } = sandbox ?? (await createWithProgress(client, newSandbox ?? {}));
      if (!sandbox) status.info(`Working in sandbox ${id}`);
      const { promptInteractively } = await import("../shared/interactive.ts");
      return promptInteractively(client, id, { ...turnFields, text: task.text, secrets }, context);
    }

    const attemptOn = (_: unknown, at: number): Backend => ({
      ...backendFromFlags,
      type: flags.harness[at % flags.harness.length],
    });
    const spec: PromptSpecInput = {
      ...task,
      ...turnFields,
      sandboxId: sandbox?.id,
      continues: earlier?.runId,
      resolve: flags.resolve || undefined,
      attempts: hasAttempts ? Array.from({ length: attemptCount(flags) }, attemptOn) : undefined,
      timeoutMs: earlier && !typed.has("timeout") ? undefined : flags.timeout,
      budget: budgetOf(flags),
      verify: flags.noVerify
        ? null
        : unlessEmpty({
            ...checkTerms(flags, typed),
            // A conversation keeps its retries, so there a 0 has to be sent too.
            ...(earlier && typed.has("retries") && { retries: flags.retries }),
            onlyIfChanged: (flags.verify && fromFile.has("verify")) || undefined,
          }),
      reportChanges: !box || flags.apply || flags.detach || flags.pr,
    };
    const launch = await launchOf(client, flags, folder);
    using display = createPromptDisplay({ stream: flags.stream, json: globals.json }, signal);
    const started = await startPrompt(
      client,
      { ...launch, spec, sandbox: newSandbox, secrets },
      display.update,
      noteRun,
    );
    display.finish(started.turn?.result.response);
    if (flags.detach) return detachedOutcome(started.run as Run);
    return endPrompt(client, started, { ...flags, json: globals.json, hasAttempts });
  },
});
