// An error and a check, as every page shows them.
import { proofLines } from "../../api/proof.ts";
import type { Verification } from "../../api/verification.ts";
import type { WireError } from "../../base/errors.ts";
import { type Markup, markup } from "../text.ts";

const NAMED_TESTS = 20;

export function errorBlock({ message, cause, nextStep, fix }: WireError): Markup {
  return markup`<p class="said failed">${message}${cause && ` — ${cause}`}</p>${nextStep && markup`<p>${nextStep}</p>`}${fix && markup`<pre>${fix}</pre>`}`;
}

/** A receipt has no output, and so shows none. */
export function checkBlock(check: Pick<Verification, "command" | "passed"> & Partial<Verification>): Markup {
  const { command, passed, protectedChanged = [], output } = check;
  const touched = protectedChanged.join(", ");
  return markup`<h3>Check ${passed ? "passed" : "failed"}: ${command}</h3>
${touched && markup`<p>The agent changed protected files, which the check put back: ${touched}</p>`}
${proofLines(check, NAMED_TESTS).map((line) => markup`<p>${line}</p>`)}${output !== undefined && markup`<pre>${output.trim() || "No output."}</pre>`}`;
}
