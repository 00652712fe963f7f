// Runs build.ts on the pinned Bun, first installing only what a build needs. Arguments go to build.ts.
import { ROOT } from "./paths.mjs";
import { run, runAsScript } from "./programs.mjs";
import { ensureBun, ensureNpmPackages } from "./setup/npm-packages.mjs";

await runAsScript(import.meta.url, async (args) => {
  await ensureNpmPackages(ROOT);
  run([ensureBun(), "build.ts", ...args], { stdio: "inherit" });
});
