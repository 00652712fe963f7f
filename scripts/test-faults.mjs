// `npm run test:faults [seed] [kills]`: set-up, build, then the long form of the faults in isolation.
import { runIsolated } from "./isolated.mjs";
import { ROOT } from "./paths.mjs";
import { runAsScript, runPackageScript, ScriptError } from "./programs.mjs";
import { setUp } from "./setup.mjs";

await runAsScript(import.meta.url, async ([seed = String(Date.now() % 1e6), kills = "500"]) => {
  if (!/^\d+ [1-9]\d*$/.test(`${seed} ${kills}`)) throw new ScriptError("Usage: npm run test:faults -- [seed] [kills]");
  await setUp({ forTests: true });
  runPackageScript("build");
  const options = { cwd: ROOT, env: { TANGLE_TEST_LONG: "1" } };
  const exitCode = await runIsolated(["bun", "test/faults/long.ts", seed, kills], options);
  // One kill stands for one round, to repeat a failure.
  if (exitCode !== 0 || kills === "1") return exitCode;
  return runIsolated(["bun", "test", "--timeout=600000", "faults/full-disk", "faults/big-output"], options);
});
