import { readdirSync, readFileSync } from "node:fs";
import { ScriptError } from "../../scripts/programs.mjs";
import type { Group, Row } from "../benchmark.ts";

const TARGET_MB = 15;
const MANY = 20;
/** Long enough for a guest's compiler threads and garbage collector to go quiet. */
const SETTLE_MS = 3000;

function descendantsOf(pid: number): number[] {
  const children = readdirSync(`/proc/${pid}/task`)
    .flatMap((thread) => readFileSync(`/proc/${pid}/task/${thread}/children`, "utf8").match(/\d+/g) ?? [])
    .map(Number);
  return [...children, ...children.flatMap(descendantsOf)];
}

function pssInMegabytes(pid: number): number {
  const kibibytes = Number(/^Pss:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))?.[1]);
  return (kibibytes * 1024) / 1e6;
}

function memoryRow(what: string, megabytes: number): Row {
  return { what, ours: `${megabytes.toFixed(1)} MB PSS`, result: "" };
}

export const memory: Group = async function* ({ world, tangle }) {
  let created = 0;
  for (const count of [1, MANY]) {
    for (; created < count; created++) {
      await tangle("sandbox", "create", "--name", `idle-${created}`, "--from", ".");
      await tangle("exec", `idle-${created}`, "--", "true");
    }
    const engine = (await world.enginePid()) as number;
    await Bun.sleep(SETTLE_MS);
    // With no work going on, all that is under the engine is sandboxes: bubblewrap and a guest for each.
    const processes = descendantsOf(engine);
    if (processes.length < count) throw new ScriptError(`Found ${processes.length} processes for ${count} sandboxes`);
    const each = processes.reduce((sum, pid) => sum + pssInMegabytes(pid), 0) / count;
    const target = { text: `≤ ${TARGET_MB} MB`, met: each <= TARGET_MB };
    yield { ...memoryRow(count === 1 ? "idle sandbox, alone" : `idle sandbox, of ${count}`, each), target };
    if (count === MANY) yield memoryRow("their engine", pssInMegabytes(engine));
  }
};
