// `npm run test:infra`: set-up, build, then the tests that start real daemons or many toolchains.
// `--whole` adds the slow repeats that CI leaves out; other arguments go to `bun test`.
import { runContained } from "./contained.mjs";
import { runAsScript } from "./programs.mjs";
import { setUpInfra } from "./setup/infra.mjs";
import { buildAndTest } from "./test.mjs";

/** Two halves of about the same length run side by side, each in a containment of its own. */
const FIRST_HALF = ["kubernetes", "checks-cheats", "checks-honest", "kills", "server-operations"];
const HALVES = [FIRST_HALF.map((name) => `${name}.test`), [`--path-ignore-patterns=**/{${FIRST_HALF}}.test.ts`]];

await runAsScript(import.meta.url, async (argv) => {
  const args = argv.filter((arg) => arg !== "--whole");
  const env = argv.includes("--whole") ? { TANGLE_TEST_WHOLE: "1" } : {};
  await setUpInfra();
  const runs = (args.length > 0 ? [args] : HALVES).map((own) => ["--config=test/infra/bunfig.toml", ...own]);
  return buildAndTest(runs, (command, options) => runContained(command, { ...options, env }));
});
