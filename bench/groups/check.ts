import { shellThenSay } from "../../test/support/scripted-model.ts";
import type { Group } from "../benchmark.ts";
import { atMostTimes, interleave } from "../compare.ts";

const ROUNDS = 15;

export const check: Group = async function* ({ world, tangle }) {
  world.model.setScript(shellThenSay(["echo '// Seen.' >> m.js"], "Done."));
  const repo = await world.repo({
    "m.js": "exports.add = (a, b) => a + b;\n",
    "m.test.js": 'require("node:test")("adds", () => require("assert").equal(require("./m.js").add(2, 3), 5));\n',
  });
  const prompt = ["agent", "prompt", "Look", "--from", repo, "--harness", "claude-code", "--json", "--verify"];
  const waits: number[] = [];
  let round = 0;
  async function runCached() {
    const { json } = await world.ok([...prompt, "node --test"]);
    waits.push(json.verification.baseline.waitedMs);
  }
  // Another command has another baseline.
  const runUncached = () => tangle(...prompt, `node --test # ${round++}`);
  const [cached, uncached] = await interleave(ROUNDS, [
    { name: "a checked prompt, baseline cached", run: runCached },
    { name: "a checked prompt, baseline measured", run: runUncached },
  ]);
  const medianWait = waits.toSorted((a, b) => a - b)[Math.floor(waits.length / 2)] as number;
  const samples = cached.samples.map((ms) => ms - medianWait);
  yield atMostTimes(1.05, cached, { name: "the same, less its time on the baseline", samples });
  yield { ...atMostTimes(Number.POSITIVE_INFINITY, uncached, cached), target: undefined };
};
