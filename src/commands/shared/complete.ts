// Answers a shell's completion script. It starts no engine and contacts no other machine.
import { type Candidate, type Expected, expectedAfter } from "../../cli/complete.ts";
import { printLine } from "../../cli/output.ts";
import { oneLine } from "../../cli/sanitise.ts";
import { root } from "../index.ts";

const PATIENCE_MS = 1000;

async function localSandboxes(words: readonly string[]): Promise<Candidate[]> {
  const { createClient } = await import("../../client/client.ts");
  const { listSandboxes } = await import("../../client/sandboxes.ts");
  const { chooseTarget } = await import("../../client/target.ts");
  const target = chooseTarget({ local: words.includes("--local") });
  if (target.kind !== "local" || words.some((word) => word.startsWith("--base-url"))) return [];
  const client = createClient(target, { signal: AbortSignal.timeout(PATIENCE_MS), startsEngine: false });
  return (await listSandboxes(client)).map(({ name, status }) => [name, status]);
}

async function candidatesOf({ candidates = [], source }: Expected, words: readonly string[]): Promise<Candidate[]> {
  if (source === "sandboxes") return localSandboxes(words);
  if (source !== "graphs") return candidates;
  const { listGraphs } = await import("../graph/shared/library.ts");
  return (await listGraphs()).map(({ name, describe }) => [name, describe]);
}

export async function printCompletions(words: readonly string[]): Promise<void> {
  const expected = await expectedAfter(root, words);
  const { prefix, source } = expected;
  const paths = source === "folders" ? source : source === "files" || source === "graphs" ? "files" : "none";
  const lines = (await candidatesOf(expected, words).catch(() => []))
    .filter(([value]) => value.startsWith(prefix))
    .map(([value, description = ""]) => `${oneLine(value)}\t${oneLine(description)}`);
  printLine([paths, ...lines].join("\n"));
}
