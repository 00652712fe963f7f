// `npm run test:models`: the gateway in front of servers that we did not write. Arguments go to `bun test`.
import { runIsolated } from "./isolated.mjs";
import { runAsScript } from "./programs.mjs";
import { ensureLocalModel } from "./setup/infra/local-model.mjs";
import { ensurePythonProgram } from "./setup/python.mjs";
import { setUp } from "./setup.mjs";
import { buildAndTest } from "./test.mjs";

await runAsScript(import.meta.url, async (args) => {
  await setUp({ forTests: true });
  ensureLocalModel();
  ensurePythonProgram("litellm", ["litellm[proxy]==1.108.22"]);
  return buildAndTest([["--config=test/models/bunfig.toml", ...args]], runIsolated);
});
