// Other tools' rows, as tasks: SWE-bench's, and those of `gh issue list --json`.
import * as v from "valibot";
import { BatchTask } from "../../../../api/batch/request.ts";
import { tryRead } from "../../../../base/try-read.ts";
import { issueText } from "../../../../forge/tasks.ts";

/** `repo` is where its commit can be cloned from, on GitHub. */
export type WrittenTask = BatchTask & { repo?: string };

const NAMES = "must be a list of tests' names, or JSON of one";
const TestNames = v.pipe(
  v.unknown(),
  v.transform((given) => (typeof given === "string" ? tryRead(() => JSON.parse(given)) : given)),
  v.array(v.string(NAMES), NAMES),
);
const { id, message } = BatchTask.entries;

const SweBenchRow = v.pipe(
  v.object({
    instance_id: id,
    repo: v.optional(v.pipe(v.string(), v.regex(/^\w[\w.-]*\/(?!\.+$)[\w.-]+$/, "must be owner/name"))),
    base_commit: v.pipe(v.string(), v.regex(/^[\da-f]{7,64}$/i, "must be a commit's id")),
    problem_statement: message,
    patch: v.optional(v.string()),
    test_patch: v.pipe(v.string(), v.nonEmpty("must not be empty")),
    FAIL_TO_PASS: v.pipe(TestNames, v.nonEmpty("must name a test")),
    PASS_TO_PASS: TestNames,
  }),
  v.transform(
    (row): WrittenTask => ({
      id: row.instance_id,
      message: row.problem_statement,
      repo: row.repo,
      ref: row.base_commit,
      testPatch: row.test_patch,
      failToPass: row.FAIL_TO_PASS,
      passToPass: row.PASS_TO_PASS,
      onlyNamedTests: true,
      solution: row.patch || undefined,
    }),
  ),
);

const Listed = v.pipe(
  v.optional(v.unknown(), false),
  // GitHub's own API gives null for an empty body.
  v.transform((text) => text ?? ""),
  v.string("is missing: list the issues with --json number,title,body"),
);

const Author = v.pipe(
  v.nullish(v.object({ login: v.string() })),
  v.transform((author) => author?.login ?? "Somebody"),
);

const ListedIssue = v.pipe(
  v.object({
    number: v.pipe(v.union([v.number(), v.pipe(v.string(), v.digits())]), v.transform(Number), v.integer()),
    title: Listed,
    body: Listed,
    url: v.optional(v.string()),
    author: v.optional(Author, null),
    comments: v.optional(v.array(v.object({ author: v.optional(Author, null), body: v.string() })), []),
  }),
  v.transform(
    ({ number, title, body, url, author, comments }): WrittenTask => ({
      id: `issue-${number}`,
      message: issueText(
        number,
        title,
        [{ author, body }, ...comments].map(({ author, body: text }) => ({ author, text })),
      ),
      topic: { title, issue: url },
    }),
  ),
);

/** Somebody else's file must not choose which of your folders is copied. */
const OwnTask = v.omit(BatchTask, ["from", "harbor"]);

export const SWE_BENCH_COLUMNS = {
  instance_id: ["instanceid"],
  repo: ["repo"],
  base_commit: ["basecommit"],
  problem_statement: ["problemstatement"],
  patch: ["patch"],
  test_patch: ["testpatch"],
  FAIL_TO_PASS: ["failtopass"],
  PASS_TO_PASS: ["passtopass"],
};

export function schemaFor(row: unknown): v.GenericSchema<unknown, WrittenTask> {
  const has = (...fields: string[]): boolean => fields.some((field) => field in Object(row));
  if (has("instance_id", "base_commit", "problem_statement")) return SweBenchRow;
  return has("number") && !has("message") ? ListedIssue : OwnTask;
}
