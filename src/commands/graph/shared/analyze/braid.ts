// Braid's cited analysis reads only its own journal, so a run's evidence goes to it as an ordinary message.
import * as v from "valibot";
import { TangleError } from "../../../../base/errors.ts";
import { loadProfile } from "../../../../client/profile/load.ts";
import { resolveUserPath } from "../../../../formats/user-file.ts";
import type { Analyst } from "./analyst.ts";
import { type BraidRpc, braidFailed, findBraid, gracePeriod, type Reply, startBraid } from "./braid-rpc.ts";

const LABEL = "An ordinary agent turn through Braid, not Braid's cited trace analysis";
const ENDED = /^(completed|failed|cancelled|aborted|blocked|expired|unknown)$/;
const Text = v.fallback(v.optional(v.string()), undefined);

const Selection = v.object({
  view: v.fallback(v.object({ profileName: Text, runner: Text, model: Text, effort: Text, connection: Text }), {}),
});

const Conversation = v.object({
  runs: v.array(v.object({ id: v.string(), operationId: Text, status: v.string(), error: Text })),
  messages: v.array(v.object({ role: v.string(), text: v.string(), runId: Text })),
  lastError: Text,
});

const isAck = ({ type }: Reply): true | undefined => type === "ack" || undefined;

/** Braid sends its state when it takes a message, and again when the turn is over. */
function turnIn(
  { type, state }: Reply,
  operationId: string,
): { status: string; text: string; error?: string } | undefined {
  if (type !== "state") return undefined;
  const { success, output } = v.safeParse(Conversation, state);
  if (!success) throw braidFailed("Braid's reply cannot be read", "its state has no list of runs and messages");
  const run = output.runs.find((one) => one.operationId === operationId);
  if (!run || !ENDED.test(run.status)) return undefined;
  const said = output.messages.filter(({ role, runId }) => role === "assistant" && runId === run.id);
  return { status: run.status, text: said.map(({ text }) => text).join("\n\n"), error: run.error ?? output.lastError };
}

/** A name is for Braid to look up. A file is checked here first, as our errors name the line. */
async function profileRef(typed: string, signal: AbortSignal): Promise<string> {
  if (/^(github:|https?:)/.test(typed))
    throw new TangleError("UNSUPPORTED", "Braid takes a --profile by its name or path", {
      nextStep: "Download it, or add --builtin.",
    });
  const path = resolveUserPath(typed);
  if (/^\w[\w-]*$/.test(typed) && !(await Bun.file(path).exists())) return typed;
  await loadProfile(typed, signal);
  return path;
}

export async function braidAnalyst(typedProfile: string, signal: AbortSignal): Promise<Analyst> {
  const program = findBraid();
  const profile = await profileRef(typedProfile, signal);

  async function inSession<Result>(stop: AbortSignal, work: (braid: BraidRpc) => Promise<Result>): Promise<Result> {
    await using braid = await startBraid(program, profile, stop);
    await braid.request("initialize", { workspace: braid.workspace }, isAck);
    const result = await work(braid);
    // The answer is worth having however Braid ends.
    await Promise.race([Promise.try(() => braid.request("shutdown", {}, isAck)).catch(() => {}), gracePeriod()]);
    return result;
  }

  return {
    describe: (stop) =>
      inSession(stop, async (braid) => {
        const { view } = await braid.request("get_state", {}, (reply) =>
          reply.type === "state" ? v.parse(Selection, reply) : undefined,
        );
        const { profileName, ...selected } = view;
        return { braid: program, profile: profileName ?? profile, ...selected };
      }),
    analyse: (text, stop) =>
      inSession(stop, async (braid) => {
        const turn = await braid.request("send", { text }, turnIn);
        if (turn.status !== "completed") throw braidFailed(`Braid's turn ended as ${turn.status}`, turn.error);
        if (!turn.text.trim()) throw braidFailed("Braid's turn gave no answer", turn.error);
        return { by: "braid", label: LABEL, text: turn.text };
      }),
  };
}
