// The long form: rounds from a first seed on, until enough kills have hit.
import { copyFileSync, mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { BINARY } from "../support/world.ts";
import { startDockerWithStandIn } from "./docker.ts";
import { KINDS, planOf, playRound, VICTIMS } from "./round.ts";

const [firstSeed, wanted] = process.argv.slice(2).map(Number);
const docker = process.argv[4] === "docker" ? await startDockerWithStandIn() : undefined;
const counts = Object.fromEntries(KINDS.map((kind) => [kind, Object.fromEntries(VICTIMS.map((one) => [one, 0]))]));
const total = { rounds: 0, failures: 0, kills: 0, killsWithRealAgents: 0 };
const MAX_FAILURES = 10;

// A build during the run would replace its engines.
const folder = mkdtempSync(join(tmpdir(), "tangle-faults-"));
const build = join(folder, "tangle");
copyFileSync(process.env.TANGLE_TEST_BUILD ?? BINARY, build);

async function playRounds() {
  do {
    const seed = firstSeed + total.rounds++;
    const { kind, real } = planOf(seed, docker);
    try {
      const killed = await playRound(seed, build, docker);
      for (const victim of killed) counts[kind][victim]++;
      total.kills += killed.length;
      if (real) total.killsWithRealAgents += killed.length;
      console.log(`Seed ${seed}, ${kind}: ${killed.join(" ")} (${total.kills} of ${wanted})`);
    } catch (error) {
      total.failures++;
      console.error(`${error}\n`);
    }
  } while (total.kills < wanted && total.failures < Math.min(wanted, MAX_FAILURES));
}

await Promise.all(Array.from({ length: Math.min(wanted, availableParallelism() + 1) }, playRounds));
rmSync(folder, { recursive: true });
await docker?.daemon[Symbol.asyncDispose]();
console.table(counts);
console.log({ firstSeed, ...total, seconds: Math.round(performance.now() / 1000) });
process.exit(total.failures > 0 ? 1 : 0);
