// `npm run test:faults [seed] [kills] [work|apply|docker]`: set-up, build, then the long form of the faults in isolation.
import { runContained } from "./contained.mjs";
import { runIsolated } from "./isolated.mjs";
import { ROOT } from "./paths.mjs";
import { runAsScript, runPackageScript, ScriptError } from "./programs.mjs";
import { setUpInfra } from "./setup/infra.mjs";
import { setUp } from "./setup.mjs";

const PARTS = { work: "test/faults/long.ts", apply: "test/faults/long-apply.ts" };

await runAsScript(import.meta.url, async ([seed = String(Date.now() % 1e6), kills = "500", part]) => {
  if (!/^\d+ [1-9]\d*$/.test(`${seed} ${kills}`) || (part && part !== "docker" && !Object.hasOwn(PARTS, part))) {
    throw new ScriptError("Usage: npm run test:faults -- [seed] [kills] [work|apply|docker]");
  }
  await (part === "docker" ? setUpInfra() : setUp({ forTests: true }));
  runPackageScript("build");
  const options = { cwd: ROOT, env: { TANGLE_TEST_LONG: "1" } };
  if (part === "docker") return runContained(["bun", PARTS.work, seed, kills, part], options);
  for (const script of part ? [PARTS[part]] : Object.values(PARTS)) {
    const exitCode = await runIsolated(["bun", script, seed, kills], options);
    if (exitCode !== 0 || part) return exitCode;
  }
  return runIsolated(["bun", "test", "--timeout=600000", "faults/full-disk", "faults/big-output"], options);
});
