import { expect, test } from "bun:test";
import { TangleError } from "../../src/base/errors.ts";
import { errorDocument, errorText, exitCodeOf } from "../../src/cli/errors.ts";
import { formatCost } from "../../src/cli/format.ts";

const PLAIN = { bold: String, cyan: String, dim: String, red: String };
const full = new TangleError("UNAVAILABLE", "It broke", {
  cause: "of \x1b[31mthis",
  nextStep: "Wait.",
  fix: "tangle doctor",
  status: 503,
  requestId: "req_1",
});

test.each([
  ["USAGE", undefined, 64],
  ["FILE_INVALID", undefined, 65],
  ["RUNTIME_UNAVAILABLE", undefined, 69],
  ["PROVIDER_RATE_LIMITED", undefined, 75],
  ["SOMEONE_ELSES", 429, 75],
  ["PROVIDER_BILLING", 429, 78],
  ["NOT_FOUND", 401, 77],
  ["VERIFY_FAILED", undefined, 1],
  ["constructor", undefined, 1],
])("%s with status %p exits %i", (code, status, exitCode) => {
  expect(exitCodeOf(new TangleError(code, "", { status }))).toBe(exitCode);
});

test("the text form says what, why and what to run, without controls", () => {
  expect(errorText(full, PLAIN)).toBe("✗ It broke (HTTP 503) — of this\n  → next: Wait.\n  → run: tangle doctor");
  expect(errorText(new TangleError("USAGE", "No"), PLAIN)).toBe("✗ No");
});

test("the document has every field, known or not", () => {
  const known = errorDocument(full).error;
  expect(known).toMatchObject({ what: "It broke", fix: { command: "tangle doctor" }, retryable: true, status: 503 });
  const bare = JSON.parse(JSON.stringify(errorDocument(new TangleError("USAGE", "No")).error));
  expect(bare).toContainAllKeys("code message what cause nextStep fix retryable requestId status".split(" "));
});

test("only a cost of nothing reads as nothing", () => {
  expect([null, 0, 0.00001, 0.01234, 12.3].map(formatCost)).toEqual([
    "unknown",
    "$0.00",
    "<$0.0001",
    "$0.0123",
    "$12.30",
  ]);
});
