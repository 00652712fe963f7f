// `npm run bench [filter...]`: set-up, then the benchmarks in isolation.
import { runIsolated } from "./isolated.mjs";
import { ROOT } from "./paths.mjs";
import { runAsScript } from "./programs.mjs";
import { setUp } from "./setup.mjs";

await runAsScript(import.meta.url, (filters) => {
  setUp();
  return runIsolated(["bun", "bench/main.ts", ...filters], { cwd: ROOT });
});
