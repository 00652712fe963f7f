import { accessSync, constants, statSync } from "node:fs";
import { rename, rm, writeFile } from "node:fs/promises";
import { dirname, extname } from "node:path";
import type { BatchDocument } from "../../api/batch/result.ts";
import { messageOf, TangleError } from "../../base/errors.ts";
import { flag, usageError } from "../../cli/flags.ts";
import { status } from "../../cli/progress.ts";
import { readTranscript } from "../../client/batches.ts";
import { readPatch } from "../../client/changes.ts";
import type { Client } from "../../client/client.ts";
import { isHosted } from "../../client/hosted/fit.ts";
import { resolveUserPath } from "../../formats/user-file.ts";
import type { Evidence } from "../../web/batch-report/html.ts";

export const REPORT = flag.string("file", "Write a report: a page (.html), a table (.csv) or JUnit (.xml)", {
  repeatable: true,
  format: { pattern: /\.(html?|csv|xml)$/i, expected: "a file that ends in .html, .csv or .xml" },
});

/** So that hours of work do not end in a report with nowhere to go. */
export function checkReportPaths(paths: readonly string[], flagName = "--report"): void {
  for (const path of paths.map(resolveUserPath)) {
    try {
      accessSync(dirname(path), constants.W_OK);
      if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) throw new Error("it is a folder");
    } catch (thrown) {
      throw usageError(`${flagName} cannot write ${path}`, { cause: messageOf(thrown) });
    }
  }
}

async function render(
  document: BatchDocument,
  evidence: Evidence,
  path: string,
): Promise<Iterable<string> | AsyncIterable<string>> {
  const extension = extname(path).toLowerCase();
  if (extension === ".csv") return (await import("../../web/batch-report/csv.ts")).csvReport(document);
  if (extension === ".xml") return (await import("../../web/batch-report/junit.ts")).junitReport(document);
  return (await import("../../web/batch-report/html.ts")).htmlReport(document, evidence);
}

export function writeReports(client: Client, document: BatchDocument, paths: readonly string[]): Promise<void> {
  return writeReportsFrom(document, paths, {
    patch: ({ changes }) => readPatch(client, { id: changes?.id ?? "" }),
    // The hosted service keeps none that we can read.
    async *transcript(result) {
      if (!(await isHosted(client))) yield* readTranscript(client, document.batchId, result);
    },
  });
}

/** A failure leaves what was at `path` as it was. */
export async function writeWhole(path: string, text: Iterable<string> | AsyncIterable<string>): Promise<void> {
  const aside = `${path}.${process.pid}.tmp`;
  try {
    await writeFile(aside, text);
    await rename(aside, path);
  } finally {
    await rm(aside, { force: true });
  }
}

export async function writeReportsFrom(
  document: BatchDocument,
  paths: readonly string[],
  evidence: Evidence,
): Promise<void> {
  for (const path of paths.map(resolveUserPath)) {
    try {
      await writeWhole(path, await render(document, evidence, path));
    } catch (thrown) {
      throw new TangleError("INVALID_STATE", `The report ${path} could not be written`, {
        cause: messageOf(thrown),
        nextStep: "The results are kept, so it can be written again.",
        fix: document.measurement ? undefined : `tangle batch show ${document.batchId} --report report${extname(path)}`,
      });
    }
    status.success(`Wrote ${path}`);
  }
}
