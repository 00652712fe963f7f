// `npm run demo`: set-up, build, then the demo. Only `--live` has the network and the user's keys.
import { runIsolated } from "./isolated.mjs";
import { ROOT } from "./paths.mjs";
import { runAsScript, runAttached, runPackageScript, ScriptError, withToolchain } from "./programs.mjs";
import { setUp } from "./setup.mjs";

function requireModelKey() {
  if (process.env.ANTHROPIC_API_KEY || process.env.OPENAI_API_KEY) return;
  throw new ScriptError(
    "--live runs on your own model, but neither ANTHROPIC_API_KEY nor OPENAI_API_KEY is set.\n" +
      "Export one and run this again, or leave out --live to use the scripted model.",
  );
}

await runAsScript(import.meta.url, async (args) => {
  const live = args.includes("--live");
  if (live) requireModelKey();
  await setUp();
  runPackageScript("build");
  const command = ["bun", "demo/main.ts", ...args];
  return live ? runAttached(command, { cwd: ROOT, env: withToolchain() }) : runIsolated(command, { cwd: ROOT });
});
