import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Group } from "../benchmark.ts";
import { atLeastTimesFaster, interleave } from "../compare.ts";
import { descendantsOf } from "../processes.ts";

const MACHINES = 100;

export const fleet: Group = async function* ({ world, run, tangle }) {
  async function lifeOf(machines: number) {
    await tangle("fleet", "create", "--fleet-id", "f", "--count", String(machines));
    await tangle("fleet", "exec", "f", "true");
    await tangle("fleet", "delete", "f");
  }
  async function srt(runs: number) {
    for (let count = 0; count < runs; count++) await run(["srt", "true"]);
  }

  await lifeOf(1);
  await srt(1);
  const [theirs, ours] = await interleave(
    1,
    [
      { name: `${MACHINES} × srt true`, run: () => srt(MACHINES) },
      { name: `fleet of ${MACHINES}: create, exec, delete`, run: () => lifeOf(MACHINES) },
    ],
    0,
  );
  yield atLeastTimesFaster(10, ours, theirs);

  const engine = (await world.enginePid()) as number;
  const mounts = readFileSync(`/proc/${engine}/mountinfo`, "utf8").split("\n");
  const left = [
    descendantsOf(engine),
    mounts.filter((line) => line.includes(world.tangleHome)),
    readdirSync(join(world.tangleHome, "sandboxes")),
  ].map(({ length }) => length);
  const target = { text: "none", met: left.every((count) => count === 0) };
  yield { what: "processes, mounts, folders it left", ours: left.join(", "), result: "", target };
};
