// The long form for apply, undo and prune: rounds from a first seed on, until enough kills have hit.
import { APPLY_VICTIMS, type ApplyKill, playApplyRound } from "./apply-round.ts";

const COMMANDS_PER_ROUND = 24;
const MAX_FAILURES = 5;
const [firstSeed, wanted] = process.argv.slice(2).map(Number);
const kills: ApplyKill[] = [];
let [rounds, failures] = [0, 0];

async function playRounds() {
  do {
    const seed = firstSeed + rounds++;
    try {
      kills.push(...(await playApplyRound(seed, COMMANDS_PER_ROUND, process.env.TANGLE_TEST_BUILD)));
      console.log(`Seed ${seed} (${kills.length} of ${wanted})`);
    } catch (error) {
      failures++;
      console.error(`${error}\n`);
    }
  } while (kills.length < wanted && failures < Math.min(wanted, MAX_FAILURES));
}

await Promise.all(Array.from({ length: Math.min(wanted, 2) }, playRounds));
const rows = APPLY_VICTIMS.map((name) => {
  const own = kills.filter(({ victim }) => victim === name);
  return [name, { kills: own.length, halfWay: own.filter(({ halfWay }) => halfWay).length }];
});
console.table(Object.fromEntries(rows));
console.log({ firstSeed, rounds, failures, kills: kills.length, seconds: Math.round(performance.now() / 1000) });
process.exit(failures > 0 ? 1 : 0);
