import { ScriptError } from "../../scripts/programs.mjs";
import type { Group, Row } from "../benchmark.ts";
import { descendantsOf, pssInMegabytes } from "../processes.ts";

const TARGET_MB = 15;
const MANY = 20;
/** Long enough for a guest's compiler threads and garbage collector to go quiet. */
const SETTLE_MS = 3000;

function memoryRow(what: string, megabytes: number): Row {
  return { what, ours: `${megabytes.toFixed(1)} MB PSS`, result: "" };
}

async function idleSandboxesRow(what: string, engine: number, count: number): Promise<Row> {
  await Bun.sleep(SETTLE_MS);
  // With no work going on, all that is under the engine is sandboxes: bubblewrap and a guest for each.
  const processes = descendantsOf(engine);
  if (processes.length < count) throw new ScriptError(`Found ${processes.length} processes for ${count} sandboxes`);
  const each = processes.reduce((sum, pid) => sum + pssInMegabytes(pid), 0) / count;
  return { ...memoryRow(what, each), target: { text: `≤ ${TARGET_MB} MB`, met: each <= TARGET_MB } };
}

export const memory: Group = async function* ({ world, tangle }) {
  async function addSandbox(name: string) {
    await tangle("sandbox", "create", "--name", name, "--from", ".");
    await tangle("exec", name, "--", "true");
  }

  await addSandbox("first");
  const engine = (await world.enginePid()) as number;
  yield await idleSandboxesRow("idle sandbox, alone", engine, 1);
  await tangle("agent", "prompt", "first", "Hello", "--harness", "claude-code");
  await tangle("sandbox", "diff", "first");
  yield await idleSandboxesRow("the same, after a prompt", engine, 1);
  for (let count = 1; count < MANY; count++) await addSandbox(`other-${count}`);
  yield await idleSandboxesRow(`idle sandbox, each of ${MANY}`, engine, MANY);
  yield memoryRow("their engine", pssInMegabytes(engine));
};
