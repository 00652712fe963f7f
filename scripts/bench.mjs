// `npm run bench [filter...]`: set-up, then the benchmarks in isolation.

import { runContained } from "./contained.mjs";
import { runIsolated } from "./isolated.mjs";
import { RIVALS, ROOT } from "./paths.mjs";
import { runAsScript } from "./programs.mjs";
import { setUpInfra } from "./setup/infra.mjs";
import { ensureNpmPackages } from "./setup/npm-packages.mjs";
import { setUp } from "./setup.mjs";

await runAsScript(import.meta.url, async (filters) => {
  const startsDaemon =
    filters.length === 0 ? process.getuid() === 0 : filters.some((word) => "docker-harbor".includes(word));
  await (startsDaemon ? setUpInfra() : setUp());
  await ensureNpmPackages(RIVALS);
  return (startsDaemon ? runContained : runIsolated)(["bun", "bench/main.ts", ...filters], { cwd: ROOT });
});
