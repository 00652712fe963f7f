// A check: what is asked for, what it proved, and its receipt.

import * as v from "valibot";
import { LIMITS } from "../base/names.ts";
import { Text } from "../base/validate.ts";
import type { Routes } from "./route.ts";
import { Command, CreateSandbox, TimeoutMs } from "./sandbox.ts";
import { CostUsd, MaybeText, PROGRESS_EVENTS, Strings, wholeNumber } from "./schemas.ts";

/** The length at which each list of tests ends. */
export const MAX_NAMED_TESTS = 100;

export const VerifyRequest = v.object({
  command: Command,
  timeoutMs: v.optional(TimeoutMs),
  /** Globs to put back before the check, on top of the defaults. */
  protect: v.optional(v.array(Text)),
  /** False leaves the source's tests, test configuration and package scripts as the agent left them. */
  protectDefaults: v.optional(v.boolean()),
  /** Pass work that changed nothing. */
  allowEmpty: v.optional(v.boolean()),
  /** Leave the check out of a turn that changed nothing, such as the answer to a question. */
  onlyIfChanged: v.optional(v.boolean()),
  /** Pass work that passes its own version of the tests. */
  acceptTests: v.optional(v.boolean()),
});
export type VerifyRequest = v.InferOutput<typeof VerifyRequest>;

/** Without a `command`, it changes the terms of a check that is known already. */
export const TurnCheck = v.object({
  ...v.partial(VerifyRequest).entries,
  /** How many times a failure is handed back to the agent. */
  retries: v.optional(wholeNumber(0, LIMITS.retries)),
});
export type TurnCheck = v.InferOutput<typeof TurnCheck>;

/** Tests that are kept from the agent, and are then the only judge. */
export const HiddenTests = v.object({
  /** A git patch of the source. In the check, `{tests}` stands for its files. */
  testPatch: v.optional(v.string()),
  /** Tests that have to pass, though they do not on the source. */
  failToPass: v.optional(Strings),
  passToPass: v.optional(Strings),
  /** Other tests, and so the check's exit code, do not count. */
  onlyNamedTests: v.optional(v.boolean()),
});
export type HiddenTests = v.InferOutput<typeof HiddenTests>;

/** `overlay` is base64 of a tar of files that only the check's sandbox gets. */
const VerifyChanges = v.object({ ...VerifyRequest.entries, ...HiddenTests.entries, overlay: v.optional(v.string()) });
export type VerifyChanges = v.InferOutput<typeof VerifyChanges>;

const TestCounts = v.object({ passed: v.number(), failed: v.number(), skipped: v.number() });
export type TestCounts = v.InferOutput<typeof TestCounts>;

const NamedTests = v.object({ count: v.number(), names: Strings });
export type NamedTests = v.InferOutput<typeof NamedTests>;

/** How the tests on the work compare with those on the untouched source. */
const TestChanges = v.object({
  before: TestCounts,
  after: TestCounts,
  fixed: NamedTests,
  broken: NamedTests,
  stillFailing: NamedTests,
  /** They ran before, and now they did not run, or were skipped. */
  missing: NamedTests,
  skipped: NamedTests,
  added: NamedTests,
  addedFailing: NamedTests,
});
export type TestChanges = v.InferOutput<typeof TestChanges>;

const CHECK_FAILURES = ["VERIFY_FAILED", "VERIFY_TIMEOUT", "NO_CHANGES", "TESTS_CHANGED"] as const;
export const isCheckFailure = (code: string): boolean => (CHECK_FAILURES as readonly string[]).includes(code);

/** What was checked, in terms that hold in any clone. */
const Subject = v.object({
  source: v.object({
    /** Absent for a source with no commit. */
    commit: MaybeText,
    /** The folder within the repository: "" or ending in "/". */
    prefix: v.string(),
    /** The package that the check runs in. */
    workdir: MaybeText,
    /** It had work that `commit` lacks. */
    uncommitted: v.boolean(),
  }),
  diff: v.object({
    /** Of each changed path, with the mode and git object that it ends up as. */
    sha256: v.string(),
    files: v.number(),
    /** The git tree of all the files that were checked. */
    tree: v.string(),
  }),
  check: VerifyRequest,
  sandbox: v.pick(CreateSandbox, ["setup", "services", "runtime", "environment", "network", "resources"]),
});
export type Subject = v.InferOutput<typeof Subject>;

/** The fields after `setupFailure` are absent from results that an older version stored. */
export const Verification = v.object({
  command: v.string(),
  passed: v.boolean(),
  /** Null when it timed out. */
  exitCode: v.nullable(v.number()),
  durationMs: v.number(),
  /** The end of its output. */
  output: v.string(),
  /** Protected files that the agent changed, which were put back for the check. */
  protectedChanged: Strings,
  /** Set when the agent's work broke set-up, so that the check never ran. The exit code and output are set-up's. */
  setupFailure: MaybeText,
  failure: v.optional(v.object({ code: v.picklist(CHECK_FAILURES), reason: v.string() })),
  /** `exit-code`: no runner's report could be read. */
  evidence: v.optional(v.picklist(["tests", "exit-code"])),
  /** The check on the untouched source. `waitedMs` is how long the verdict waited for it. */
  baseline: v.optional(v.object({ exitCode: v.nullable(v.number()), waitedMs: v.number() })),
  tests: v.optional(TestChanges),
  /** Whether the agent's new or changed tests fail on the original code, and those new ones that do not. */
  newTests: v.optional(v.object({ failOnOriginal: v.boolean(), passingOnOriginal: NamedTests })),
  /** The work passes only its own version of the tests. `patch` is the start of its changes to them. */
  testsChanged: v.optional(v.object({ patch: v.string(), failingOriginals: NamedTests })),
  /** The changes to protected files need no review: they only add lines to tests, or they were accepted. */
  protectedAccepted: v.optional(v.boolean()),
  subject: v.optional(Subject),
});
export type Verification = v.InferOutput<typeof Verification>;

const Author = v.object({
  /** Where several took part, these name each, with commas between. */
  agent: MaybeText,
  model: MaybeText,
  totalTokens: v.optional(v.number()),
  costUsd: CostUsd,
});
export type Author = v.InferOutput<typeof Author>;

/** Users keep these in files: add only optional fields. */
export const Receipt = v.object({
  receiptVersion: v.literal(1),
  ...v.pick(Verification, ["passed", "failure", "exitCode", "evidence", "tests", "newTests"]).entries,
  ...Subject.entries,
  ...Author.entries,
});
export type Receipt = v.InferOutput<typeof Receipt>;

const EarlierFile = v.object({
  path: Text,
  version: v.optional(
    v.object({ mode: v.picklist(["100644", "100755", "120000"]), id: v.pipe(v.string(), v.hexadecimal()) }),
  ),
});

const Recheck = v.object({
  /** The user's files as they are now. */
  sandbox: CreateSandbox,
  receipt: Receipt,
  /** The changes to merge with those files. */
  changesId: MaybeText,
  /** The files have those changes already, perhaps edited, and are checked as they are. */
  isApplied: v.optional(v.boolean()),
  /**
   * In place of `changesId`, where the files have the work already: each path in which they differ from the receipt's
   * commit, as that commit had it, and base64 of a git pack with those files.
   */
  earlier: v.optional(v.object({ files: v.array(EarlierFile), pack: v.string() })),
});
export type Recheck = v.InferOutput<typeof Recheck>;

export const ProveTask = v.object({
  sandbox: CreateSandbox,
  check: VerifyChanges,
  /** A git patch. */
  solution: v.string(),
  /** Run the tests twice on each side, and count only those that agree. */
  twice: v.optional(v.boolean()),
});
export type ProveTask = v.InferOutput<typeof ProveTask>;

const Flaw = v.object({
  reason: v.string(),
  /** The end of the output that shows it. */
  output: MaybeText,
  /** No test could pass, so the check or the machine may be at fault. */
  isBroken: v.optional(v.boolean()),
});
export type Flaw = v.InferOutput<typeof Flaw>;

/** With no `flaw`, the tests that grade the task. `output` shows those that fail even with the solution. */
const Proof = v.object({ flaw: v.optional(Flaw), ...v.omit(HiddenTests, ["testPatch"]).entries, output: MaybeText });
export type Proof = v.InferOutput<typeof Proof>;

export const VERIFY_ROUTES = {
  "POST /v1/verify/task": {
    summary: "Prove that hidden tests fail on a source, and pass with its known solution",
    body: ProveTask,
    events: { ...PROGRESS_EVENTS, proved: Proof },
  },
  "POST /v1/changes/{id}/verify": {
    summary: "Check an agent's changes in a fresh sandbox",
    body: VerifyChanges,
    reply: Verification,
  },
  "POST /v1/verify": {
    summary: "Repeat a receipt's check on a source as it is now",
    body: Recheck,
    events: { ...PROGRESS_EVENTS, verified: Verification },
  },
} satisfies Routes;
