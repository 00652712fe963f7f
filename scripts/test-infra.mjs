// `npm run test:infra`: set-up, build, then the tests that start real daemons. Arguments go to `bun test`.
import { runContained } from "./contained.mjs";
import { runAsScript } from "./programs.mjs";
import { setUpInfra } from "./setup/infra.mjs";
import { buildAndTest } from "./test.mjs";

await runAsScript(import.meta.url, (args) => {
  setUpInfra();
  return buildAndTest(["--config=test/infra/bunfig.toml", ...args], runContained);
});
