// A real agent fixes the sample. Start it with `npm run demo`; arguments other than --live go to `agent prompt`.
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { ROOT } from "../scripts/paths.mjs";
import { interruption, runAsScript } from "../scripts/programs.mjs";
import { removeTree } from "../src/workspace/tree/remove.ts";
import { startScriptedModel } from "../test/support/scripted-model.ts";
import { copySample } from "./sample.ts";
import { scriptedFix } from "./scripted-fix.ts";
import { narrate, openTerminal, type Terminal } from "./terminal.ts";

const LIVE_NOTICE = "This runs on your own key and model, and your provider will charge for it.";
const SCRIPTED_NOTICE = `The model here is SCRIPTED: its replies and token counts are made up, and nothing is charged.
The agent (claude-code), its tools and the sandbox are real. There is no network.
To use your own model: npm run demo -- --live`;

async function sandboxIds({ quietly }: Terminal): Promise<string[]> {
  const sandboxes = JSON.parse(await quietly("tangle", "sandbox", "list", "--json"));
  return Array.isArray(sandboxes) ? sandboxes.map(({ id }) => id) : [];
}

async function fixTheSample(terminal: Terminal, promptFlags: string[]) {
  const { show, showFailing } = terminal;
  narrate("A scratch copy of a small repository. One of its tests fails.");
  await showFailing("npm", "test");
  narrate("The agent works on a copy in a sandbox. A second, fresh sandbox checks its result.");
  const job = ["Fix the failing test", "--from", ".", "--verify", "npm test", "--stream", ...promptFlags];
  await show("tangle", "agent", "prompt", ...job);
  narrate("The repository is untouched until the work is applied.");
  await show("tangle", "apply");
  await show("git", "--no-pager", "diff");
  narrate("Now the tests pass.");
  await show("npm", "test");
}

async function stopTangle(terminal: Terminal) {
  for (const id of await sandboxIds(terminal)) await terminal.quietly("tangle", "sandbox", "delete", "--force", id);
  await terminal.quietly("tangle", "engine", "stop", "--force");
}

await runAsScript(import.meta.url, async (args: string[]) => {
  const signal = interruption();
  await using cleanUp = new AsyncDisposableStack();
  const folder = cleanUp.adopt(mkdtempSync(join(tmpdir(), "tangle-demo-")), removeTree);
  const env: Record<string, string | undefined> = {
    // The user's own settings could point the demo at another host or at their sandboxes.
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(TANGLE|SANDBOX)_/.test(name))),
    PATH: [join(ROOT, "dist"), process.env.PATH].join(delimiter),
    TANGLE_HOME: join(folder, "state"),
    npm_config_update_notifier: "false",
  };
  const live = args.includes("--live");
  if (!live) {
    const key = "scripted-model-key";
    const model = cleanUp.adopt(startScriptedModel({ script: scriptedFix, key }), ({ stop }) => stop());
    Object.assign(env, { ANTHROPIC_API_KEY: key, ANTHROPIC_BASE_URL: model.url });
  }
  const terminal = cleanUp.adopt(openTerminal(copySample(join(folder, "build-times")), env, signal), stopTangle);
  const promptFlags = args.filter((arg) => arg !== "--live");

  narrate(live ? LIVE_NOTICE : SCRIPTED_NOTICE);
  await fixTheSample(terminal, promptFlags);
  narrate(live ? "Done." : "Done, on the scripted model. To use your own: npm run demo -- --live");
});
