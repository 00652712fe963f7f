import { join } from "node:path";
import { ScriptError } from "../../scripts/programs.mjs";
import { claudeCode } from "../../src/harnesses/claude-code/index.ts";
import { shellThenSay } from "../../test/support/scripted-model.ts";
import { REAL_KEY, writeFiles } from "../../test/support/world.ts";
import type { Group } from "../benchmark.ts";
import { atMostTimes, interleave } from "../compare.ts";

const PROMPT = "What is in this repository?";

export const agent: Group = async function* ({ world, repository, run, tangle }) {
  let toolOutput = "";
  world.model.setScript(
    shellThenSay(["ls"], ({ toolResults }) => {
      toolOutput += toolResults.join("");
      return "A small package.";
    }),
  );
  // An agent whose tool failed would still exit 0, and sooner.
  async function requireToolRan() {
    if (!toolOutput.includes("package.json")) throw new ScriptError(`The agent's tool did not run: ${toolOutput}`);
    toolOutput = "";
  }

  function runBare() {
    const { args, env, files, stdin } = claudeCode.launch({
      prompt: PROMPT,
      gateway: { url: world.model.url, key: REAL_KEY, api: "messages" },
      workspace: repository,
      home: world.home,
      sessionDir: join(world.home, "sessions", crypto.randomUUID()),
    });
    writeFiles("/", files);
    return run([claudeCode.executable, ...args], { env, stdin });
  }

  await tangle("sandbox", "create", "--name", "box", "--from", ".");
  const runOurs = () => tangle("agent", "prompt", "box", PROMPT, "--harness", claudeCode.id);
  const [bare, ours] = await interleave(61, [
    { name: "bare claude", run: runBare, after: requireToolRan },
    { name: "agent prompt, two turns", run: runOurs, after: requireToolRan },
  ]);
  yield atMostTimes(1.1, ours, bare);
};
