// Apply, undo and prune, killed at random points while another process saves the same files.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, watch } from "node:fs";
import { join } from "node:path";
import { seeded } from "../graph/random-graph.ts";
import { createWorld, until, type World } from "../support/world.ts";
import { LINES, SAVED, savesOf } from "./editor.ts";

export const APPLY_VICTIMS = ["apply", "undo", "prune"] as const;
export interface ApplyKill {
  victim: (typeof APPLY_VICTIMS)[number];
  /** Some of the files had the agent's edit, and some did not. */
  halfWay: boolean;
}

const FILES = 400;
const ORIGINAL = Array.from({ length: LINES }, (_, at) => `${at + 1}\n`).join("");
const EDITED = ORIGINAL.replace("1", "agent");
const NAMES = Array.from({ length: FILES }, (_, at) => `f${at}`);
const QUIET = NAMES.filter((name) => !Object.values(SAVED).flat().includes(name));
const AGENT =
  "sed -i '1s/.*/agent/' src/f*; rm src/gone src/turns; mkdir src/turns; echo new | tee src/new src/turns/x";
const MINE = "the user's uncommitted line\n";

type Pick = ReturnType<typeof seeded>;

/** Kills after a random delay, or at a random one of the command's changes to `watched`. False if it ended first. */
async function kill(world: World, args: string[], watched: string, pick: Pick, usualMs: number, pid?: number) {
  const moment = Promise.withResolvers<void>();
  let events = 1 + pick(args[0] === "prune" ? 3 : FILES / 4);
  const isOurs = (name) => args[0] === "prune" || QUIET.includes(name);
  const watcher = watch(watched, (_, name) => isOurs(name) && --events === 0 && moment.resolve());
  const timer = pick(2) ? setTimeout(moment.resolve, pick(Math.ceil(usualMs))) : undefined;
  const { child, finished } = world.start([...args, "--json"], { cwd: join(world.home, "repo-1") });
  const isAlive = await Promise.race([moment.promise.then(() => child.exitCode === null), finished.then(() => false)]);
  // A closed terminal sends SIGHUP.
  if (isAlive && pid) process.kill(pid, "SIGKILL");
  else if (isAlive) child.kill(pick(4) ? "SIGKILL" : "SIGHUP");
  watcher.close();
  clearTimeout(timer);
  const { exitCode, stdout } = await finished;
  const wasKilled = pid ? isAlive : child.signalCode !== null;
  assert(wasKilled || exitCode === 0 || stdout.includes("no apply to undo"), `${args.join(" ")} failed: ${stdout}`);
  return wasKilled;
}

export async function playApplyRound(seed: number, commands: number, build?: string): Promise<ApplyKill[]> {
  const pick = seeded(Bun.hash.crc32(String(seed)));
  await using world = createWorld({ build });
  const files = Object.fromEntries([...NAMES, "gone", "turns"].map((name) => [`src/${name}`, ORIGINAL]));
  const repo = await world.repo(files);
  const src = join(repo, "src");
  const read = (name: string) => readFileSync(join(src, name), "utf8");
  const box = await world.create("--from", repo);
  await world.exec(box, AGENT);
  world.write("repo-1", { "src/f80": ORIGINAL + MINE });
  const versions = (name: string) => [ORIGINAL, EDITED].map((text) => text + (name === "f80" ? MINE : ""));
  const editor = Bun.spawn([process.execPath, join(import.meta.dir, "editor.ts")], { cwd: src, stdin: "pipe" });
  const kills: ApplyKill[] = [];

  function countEdited() {
    for (const name of QUIET) assert(versions(name).includes(read(name)), `${name} is neither old nor new`);
    return QUIET.filter((name) => read(name).startsWith("agent")).length;
  }
  function assertAll(isApplied: boolean) {
    assert.equal(countEdited(), isApplied ? QUIET.length : 0, "Files with the agent's edit");
    const present = ["new", "turns/x", "gone"].map((name) => existsSync(join(src, name)));
    assert.deepEqual(present, [isApplied, isApplied, !isApplied], "Added and deleted files");
    for (const name of SAVED.append) assert(read(name).startsWith(isApplied ? EDITED : ORIGINAL), `The top of ${name}`);
    assert.deepEqual(readdirSync(repo).sort(), [".git", "src"], "Something was left in the project");
  }
  async function undoAll() {
    for (let done = false; !done; ) {
      const { exitCode, stdout } = await world.tangle(["undo", "--json"], { cwd: repo });
      done = stdout.includes("no apply to undo");
      assert(done || exitCode === 0, `undo failed: ${stdout}`);
    }
    assertAll(false);
  }

  try {
    const apply = ["sandbox", "apply", box];
    const startedAt = Date.now();
    await world.ok(apply);
    const usualMs = Date.now() - startedAt;
    for (let count = 0; count < commands; count++) {
      const edited = countEdited();
      const victim = edited === 0 || (edited < QUIET.length && pick(2)) ? "apply" : "undo";
      const wasKilled = await kill(world, victim === "apply" ? apply : ["undo"], src, pick, usualMs);
      if (wasKilled) kills.push({ victim, halfWay: countEdited() % QUIET.length > 0 });
      if (pick(4) > 0) continue;
      if (pick(2)) await undoAll();
      else await world.ok(apply).then(() => assertAll(true));
    }

    // Undone work is in the sandbox alone, so no prune may take it.
    await undoAll();
    for (let count = 0; count < commands / 6; count++) {
      const spares = await Promise.all([1, 2, 3].map(() => world.create("--from", repo)));
      for (const id of [box, ...spares]) await world.ok(["sandbox", "stop", id]);
      const engine = pick(2) ? await world.enginePid() : undefined;
      const sandboxes = join(world.tangleHome, "sandboxes");
      if (!(await kill(world, ["prune", "--older-than", "0"], sandboxes, pick, usualMs, engine))) continue;
      kills.push({ victim: "prune", halfWay: false });
      if (engine) await until(() => !existsSync(`/proc/${engine}/fd/1`));
    }
    await world.ok(["prune", "--older-than", "0"]);
    await world.ok(apply);
    assertAll(true);

    await editor.stdin.end();
    const { saves, faults } = await editor.stdout.json();
    assert.deepEqual(faults, []);
    for (const name of Object.values(SAVED).flat()) {
      assert.equal(read(name).split("\n").slice(LINES).join("\n"), savesOf(saves), `The saves to ${name}`);
    }
    return kills;
  } catch (error) {
    const story = kills.map(({ victim }) => victim).join(" ");
    throw new Error(
      `Seed ${seed}, after killing ${story}\n${error}\nRepeat it with: npm run test:faults -- ${seed} 1 apply`,
    );
  } finally {
    editor.kill();
  }
}
