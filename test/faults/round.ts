// One piece of work in a world of its own, killed at random points until it is done.
import assert from "node:assert/strict";
import { seeded } from "../graph/random-graph.ts";
import { createWorld, until, type World } from "../support/world.ts";
import type { Docker } from "./docker.ts";
import { watchForLeaks } from "./leaks.ts";
import { familyOf, isAlive, readProc } from "./processes.ts";
import { assertNothingRanTwice, installStandIn, startWitness, TOKENS_PER_CALL, type Witness } from "./witness.ts";
import { type Kind, WORK } from "./work.ts";

export const KINDS = Object.keys(WORK) as Kind[];
export const VICTIMS = ["cli", "engine", "guest", "agent"] as const;
export type Victim = (typeof VICTIMS)[number];

const KILLS_PER_ROUND = 8;
const MIN_KILLS = 6;
const MAX_COMMANDS = 40;
const HUNG_AFTER_MS = 90_000;
const REAL_AGENTS = ["pi", "claude-code"];
/** Odd, so that real agents meet every kind of work. */
const REAL_AGENT_EVERY = 11;

type Pick = ReturnType<typeof seeded>;
type Running = ReturnType<World["start"]>;

const hasEnded = ({ child }: Running) => child.exitCode !== null || child.signalCode !== null;

export function planOf(seed: number, docker?: Docker) {
  const real =
    !docker && seed % REAL_AGENT_EVERY === 0 ? REAL_AGENTS[Math.floor(seed / 44) % REAL_AGENTS.length] : undefined;
  return { kind: KINDS[seed % KINDS.length], real };
}

/** Waits for a random point of the command, and kills there. Gives nothing if the command ended first. */
async function strike(world: World, witness: Witness, running: Running, pick: Pick): Promise<Victim | undefined> {
  const [victim, calls, delayMs, choice] = [VICTIMS[pick(VICTIMS.length)], pick(3), pick(300), pick(60)];
  const enough = witness.tally.calls + calls;
  while (witness.tally.calls < enough && !hasEnded(running)) await Bun.sleep(5);
  await Bun.sleep(calls > 0 ? delayMs / 3 : delayMs);
  for (; !hasEnded(running); await Bun.sleep(20)) {
    const family = familyOf(world);
    const candidates = victim === "cli" ? [running.child.pid] : family[victim];
    const pid = candidates[choice % candidates.length];
    if (!pid || !isAlive(pid)) continue;
    try {
      process.kill(pid, "SIGKILL");
    } catch {
      continue;
    }
    const doomed = [pid, ...(victim === "engine" ? family.descendants : [])];
    await until(() => !doomed.some(isAlive)).catch(() => {
      const left = doomed.filter(isAlive).map((one) => `${one} ${readProc(one, "cmdline")}`);
      throw new Error(`These outlived the ${victim}: ${left.join(", ")}`);
    });
    return victim;
  }
}

/** Resolves to its victims, or throws with what broke and the story so far. */
export async function playRound(seed: number, build?: string, docker?: Docker): Promise<Victim[]> {
  const pick = seeded(Bun.hash.crc32(String(seed)));
  const { kind, real } = planOf(seed, docker);
  await using world = createWorld({
    build,
    env: docker && { TANGLE_RUNTIME: "docker", DOCKER_HOST: docker.daemon.host },
  });
  if (docker) world.write(".tangle", { "config.json": JSON.stringify({ defaults: { environment: docker.image } }) });
  using witness = startWitness(world);
  using leaks = watchForLeaks(world, docker?.daemon);
  if (!real) installStandIn(world);
  const killed: Victim[] = [];
  const story: string[] = [];
  // Half of the budgets run out on the way.
  const tokens = real ? 200_000 : TOKENS_PER_CALL * [3.5, 100][pick(2)];
  const work = WORK[kind]({
    world,
    witness,
    killed,
    minKills: MIN_KILLS,
    tokens,
    repo: await world.repo(),
    harness: real ?? "claude-code",
  });
  try {
    for (let done = false, commands = 0; !done; commands++) {
      assert(commands < MAX_COMMANDS, "The work never gets done");
      const running = world.start([...work.next(), "--json"]);
      const watchdog = setTimeout(() => running.child.kill("SIGKILL"), HUNG_AFTER_MS);
      const [startedAt, before] = [Date.now(), killed.length];
      while (killed.length < KILLS_PER_ROUND && !hasEnded(running) && !killed.includes("cli", before)) {
        const victim = await strike(world, witness, running, pick);
        if (victim) killed.push(victim);
      }
      const ended = await running.finished;
      clearTimeout(watchdog);
      const errors = ended.stdout.match(/"(error|message)": ?"[^\n]{0,200}/g) ?? [];
      story.push(`killed [${killed.slice(before)}], exit code ${ended.exitCode} ${[...new Set(errors)].join(" ")}`);
      assert(Date.now() - startedAt < HUNG_AFTER_MS, "The command hung");
      assert(!ended.stdout.includes('"INTERNAL"'), "The error explains nothing");
      done = await work.review(ended);
      assertNothingRanTwice(witness);
    }
    await work.discard();
    assert.deepEqual(await leaks.find(), [], "Something leaked");
    return killed;
  } catch (error) {
    const repeat = `Repeat it with: npm run test:faults -- ${seed} 1 ${docker ? "docker" : "work"}`;
    throw new Error([`Seed ${seed}, a ${kind} on ${real ?? "the stand-in"}`, ...story, error, repeat].join("\n"));
  }
}
