import type { BatchDocument, BatchResult } from "../../api/batch/result.ts";
import { proofLines } from "../../api/proof.ts";
import { type Markup, markup } from "../text.ts";

/** JUnit's word for each way of not passing. */
const kindOf = ({ status }: BatchResult): string | undefined =>
  status === "passed" ? undefined : status === "failed" ? "failure" : status === "errored" ? "error" : "skipped";

function counts(results: BatchResult[]): Markup {
  const of = (kind: string): number => results.filter((result) => kindOf(result) === kind).length;
  const time = results.reduce((sum, { durationMs }) => sum + durationMs, 0) / 1000;
  return markup`tests="${results.length}" failures="${of("failure")}" errors="${of("error")}" skipped="${of("skipped")}" time="${time}"`;
}

function testCase(result: BatchResult, reps: number): Markup {
  const { taskId, backendId, rep, durationMs, error, errorCode, verification, response } = result;
  const kind = kindOf(result);
  const proved = verification && proofLines(verification).join(". ");
  return markup`    <testcase name="${taskId}${reps > 1 && ` #${rep}`}" classname="${backendId}" time="${durationMs / 1000}">
${proved && markup`      <properties><property name="proved" value="${proved}"/></properties>\n`}\
${kind && markup`      <${kind} message="${error}" type="${errorCode}">${verification?.output}</${kind}>\n`}\
      <system-out>${response}</system-out>
    </testcase>\n`;
}

/** A suite for each backend, and a case for each execution. */
export function* junitReport({ batchId, backends, reps, results }: BatchDocument): Generator<string> {
  yield markup`<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name="${batchId}" ${counts(results)}>\n`.text;
  for (const { id } of backends) {
    const own = results.filter(({ backendId }) => backendId === id);
    yield markup`  <testsuite name="${id}" ${counts(own)}>\n`.text;
    for (const result of own) yield testCase(result, reps).text;
    yield "  </testsuite>\n";
  }
  yield "</testsuites>\n";
}
