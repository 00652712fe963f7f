// What really ran, as seen from outside. Each run of a unit of work is handed a stamp of its own to write in its file.
import assert from "node:assert/strict";
import { standIn } from "../batch/support.ts";
import type { World } from "../support/world.ts";

export const TOKENS_PER_CALL = 1000;
const INPUT_TOKENS = 10;
const UNIT = '(Work on |You are the ")[a-z0-9]+';
const STAMP = "stamp-[a-z0-9]+-[0-9]+";

export const stampsIn = (text: string): string[] => text.match(new RegExp(STAMP, "g")) ?? [];
export const unitOf = (stamp: string) => stamp.split("-")[1];
export const taskFor = (unit: string) => `Work on ${unit}`;

/** Does what the scripted model has a real agent do, in a fraction of the time. */
export function installStandIn(world: World) {
  standIn(
    world,
    `ask() {
       curl -sf "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" \\
         -d '{"model":"claude-sonnet-4-6","max_tokens":${TOKENS_PER_CALL},"messages":[{"role":"user","content":"'"$1"'"}]}' |
         grep -oE '${STAMP}'
     }
     unit=$(echo "$prompt" | grep -oE '${UNIT}' | grep -oE -m1 '[a-z0-9]+$')
     stamp=$(ask "Work on $unit") || exit 1
     echo "$stamp" >> "$unit.txt" || exit 1
     ask "Work on $unit: wrote $stamp" > /dev/null || exit 1
     answer "$stamp"`,
  );
}

export function startWitness(world: World) {
  const begun: string[] = [];
  const written = new Set<string>();
  const finished = new Set<string>();
  const tally = { calls: 0, tokens: 0 };
  const actions = new Map<number, () => void>();
  const countCall = () => actions.get(++tally.calls)?.();

  function begin(unit: string) {
    const stamp = `stamp-${unit}-${begun.length}`;
    begun.push(stamp);
    return stamp;
  }

  world.model.setScript(({ userTexts, prompt, toolResults, tools, hasShell }) => {
    const { max_tokens, max_completion_tokens, max_output_tokens } = world.model.requests.at(-1)?.body ?? {};
    const cap = max_tokens ?? max_completion_tokens ?? max_output_tokens ?? TOKENS_PER_CALL;
    const outputTokens = Math.min(cap, TOKENS_PER_CALL - INPUT_TOKENS);
    // A provider bills a call that it has received, whether or not anybody reads the answer.
    tally.tokens += INPUT_TOKENS + outputTokens;
    countCall();
    const reply = { usage: { inputTokens: INPUT_TOKENS, outputTokens }, delayMs: 30 };
    const unit = new RegExp(UNIT).exec(userTexts.join("\n"))?.[0].match(/\w+$/)?.[0];
    const isStandIn = tools.length === 0 && prompt.startsWith("Work on ");
    if (!unit || !(hasShell || isStandIn)) return { ...reply, text: "Aside." };
    const [wrote] = stampsIn(isStandIn ? prompt : toolResults.join());
    if (wrote) written.add(wrote);
    const stamp = wrote ?? begin(unit);
    return wrote || isStandIn ? { ...reply, text: stamp } : { ...reply, shell: `echo ${stamp} | tee -a ${unit}.txt` };
  });

  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      for (const stamp of stampsIn(await request.text())) finished.add(stamp);
      countCall();
      const unit = new URL(request.url).pathname.slice(1);
      return new Response(unit && `${begin(unit)}\n`);
    },
  });
  const check = `cat *.txt | curl -sf --noproxy '' --data-binary @- ${server.url}`;

  return {
    /** Every stamp handed out, in order. */
    begun,
    /** Stamps whose agents said that they had written them. */
    written,
    /** Stamps that a check or a later step was given, or that Tangle reported as a result. */
    finished,
    tally,
    /** Acts before that call, counted from 1, is answered. */
    atCall: (call: number, action: () => void) => void actions.set(call, action),
    flags: ["--allow-host", server.url.host],
    /** Shows the witness the stamps in the workspace. */
    check,
    /** The same, and then writes a stamp of its own. */
    command: (unit: string) => `stamp=$(${check}${unit}) && echo "$stamp" >> ${unit}.txt`,
    [Symbol.dispose]: () => void server.stop(true),
  };
}

export type Witness = ReturnType<typeof startWitness>;

export function assertNothingRanTwice({ begun, finished }: Witness) {
  for (const stamp of finished) {
    const last = begun.findLast((one) => unitOf(one) === unitOf(stamp));
    assert.equal(last, stamp, `${stamp} had finished, and ran again as ${last}`);
  }
}
