// A guest's answers to `watch-tests`. The guest imports only the types.
import * as v from "valibot";

const TestResult = v.object({
  /** Its file, class or package. */
  file: v.string(),
  /** Empty for a file that gave no results of single tests: it failed to load, or it ended early, which is a skip. */
  name: v.string(),
  status: v.picklist(["passed", "failed", "skipped"]),
});
export type TestResult = v.InferOutput<typeof TestResult>;
export const TestResults = v.array(TestResult);

export const Reporters = v.object({
  /** The variables that make test runners report. */
  env: v.record(v.string(), v.string()),
  /** Output that is written here is read as if the check had printed it. */
  outputFile: v.string(),
});
export type Reporters = v.InferOutput<typeof Reporters>;

export const testId = ({ file, name }: Pick<TestResult, "file" | "name">): string =>
  [file, name].filter(Boolean).join(" > ");
