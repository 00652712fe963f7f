// What a Harbor task's tests award. They write it in the sandbox, so it may be anything.
import type { Score } from "../../../api/batch/harbor.ts";
import { TangleError } from "../../../base/errors.ts";
import { tryRead } from "../../../base/try-read.ts";
import type { Guest } from "../../../engine/sandboxes/guest.ts";

export const VERIFIER_LOGS = "/logs/verifier";
const MAX_REWARD_BYTES = 64 * 1024;
const DECIMAL = /^\s*[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?\s*$/i;

function read(guest: Guest, name: string, signal: AbortSignal): Promise<string | undefined> {
  return guest
    .ask({ op: "download", path: `${VERIFIER_LOGS}/${name}`, archive: false }, signal, async (stream) => {
      await stream.message();
      return (await stream.collect(MAX_REWARD_BYTES))?.toString() ?? "";
    })
    .catch((thrown) => (TangleError.from(thrown).code === "NOT_FOUND" ? undefined : Promise.reject(thrown)));
}

/** The score, or what is wrong with it. As in Harbor, reward.json comes first. */
export async function readScore(guest: Guest, signal: AbortSignal): Promise<Score | string> {
  const [json, text] = await Promise.all(["reward.json", "reward.txt"].map((name) => read(guest, name, signal)));
  if (json === undefined) {
    if (text === undefined) return `wrote neither reward.txt nor reward.json in ${VERIFIER_LOGS}`;
    return DECIMAL.test(text) && Number.isFinite(Number(text))
      ? { reward: Number(text) }
      : "wrote no number in reward.txt";
  }
  const parsed = tryRead(() => JSON.parse(json, (_, value) => (typeof value === "boolean" ? Number(value) : value)));
  const numbers = parsed?.constructor === Object ? Object.values<number>(parsed) : [];
  if (numbers.length === 0 || !numbers.every(Number.isFinite))
    return "wrote a reward.json that is not an object of numbers";
  return { reward: parsed.reward ?? Math.min(...numbers), rewards: parsed };
}
