// Start it with `npm run bench [group...]`. A missed target is printed; only a command that fails is an error.
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { copySample } from "../demo/sample.ts";
import { interruption, run, runAsScript, ScriptError } from "../scripts/programs.mjs";
import { removeTree } from "../src/workspace/tree/remove.ts";
import { createWorld, type World } from "../test/support/world.ts";
import type { Bench } from "./benchmark.ts";
import { GROUPS } from "./registry.ts";
import { describeMachine, formatTable } from "./report.ts";

function chooseGroups(filters: string[]) {
  const names = Object.keys(GROUPS);
  const unknown = filters.find((filter) => !names.some((name) => name.includes(filter)));
  if (unknown) throw new ScriptError(`No benchmark matches "${unknown}". There are: ${names.join(", ")}.`);
  return Object.entries(GROUPS).filter(([name]) => !filters.length || filters.some((filter) => name.includes(filter)));
}

function benchIn(world: World, signal: AbortSignal): Bench {
  const repository = copySample(join(world.home, "sample"));
  const run: Bench["run"] = async (argv, { env, stdin, terminal } = {}) => {
    const child = Bun.spawn(argv, {
      cwd: repository,
      env: { ...world.env, ...env },
      terminal,
      stdio: [stdin === undefined ? "ignore" : Buffer.from(stdin), "pipe", "pipe"],
    });
    const [exitCode, ...output] = await Promise.all([child.exited, child.stdout?.text(), child.stderr?.text()]);
    signal.throwIfAborted();
    if (exitCode !== 0) throw new ScriptError(`\`${argv.join(" ")}\` exited with ${exitCode}\n${output.join("")}`);
  };
  return { world, repository, run, tangle: (...args) => run([world.binary, ...args]) };
}

await runAsScript(import.meta.url, async (filters: string[]) => {
  const groups = chooseGroups(filters);
  const signal = interruption();
  console.log(describeMachine());
  await using cleanUp = new AsyncDisposableStack();
  // A build of its own, so that no other running tangle shares its pages and lowers the memory figures.
  const build = join(cleanUp.adopt(mkdtempSync(join(tmpdir(), "tangle-bench-")), removeTree), "tangle");
  run(["bun", "build.ts", "--outfile", build], { stdio: ["ignore", "ignore", 2] });

  for (const [name, group] of groups) {
    if (name.startsWith("docker") && process.getuid?.() !== 0) {
      console.error(`Not measuring ${name}: its daemon needs root`);
      continue;
    }
    await using world = createWorld({ build });
    // A table for each, so that a failure late in a long run loses nothing.
    console.log(`\n${name}\n${formatTable(await Array.fromAsync(group(benchIn(world, signal))))}`);
  }
  console.log("\nTimes are medians, with the middle half of the runs in brackets.");
});
