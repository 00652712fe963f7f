// The analyst that runs through a `braid rpc` process, which speaks JSON Lines.
// Braid's cited analysis reads only its own journal, so a run's evidence goes to it as an ordinary message.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as v from "valibot";
import { messageOf, TangleError } from "../../../../base/errors.ts";
import { JsonLines } from "../../../../base/json-lines.ts";
import { endTree, JOB_VARIABLE } from "../../../../base/process-tree.ts";
import { Tail } from "../../../../base/tail.ts";
import { loadProfile } from "../../../../client/profile/load.ts";
import { resolveUserPath } from "../../../../formats/user-file.ts";
import type { Analyst } from "./evidence.ts";

const GRACE_MS = 1000;
const KEPT_STDERR_BYTES = 2000;
const MUTATIONS = ["send", "shutdown"];
/** Braid is outside any sandbox and keeps its own credentials, so it gets none of the user's keys. */
const INHERITED_VARIABLES =
  /^(PATH|HOME|USER|LANG|TZ|TMPDIR|XDG_\w+|DBUS_SESSION_BUS_ADDRESS|(HTTPS?|ALL|NO)_PROXY|(https?|all|no)_proxy|NODE_EXTRA_CA_CERTS|SSL_CERT_FILE|BRAID_\w+)$/;

const Reply = v.looseObject({
  type: v.picklist(["ack", "state", "error"]),
  requestId: v.optional(v.string()),
  code: v.optional(v.string()),
  message: v.optional(v.string()),
});
export type Reply = v.InferOutput<typeof Reply>;

/** Waits for the first reply to this request that `read` makes something of. */
type Request = <Read>(
  command: string,
  params: object,
  read: (reply: Reply, operationId: string) => Read | undefined,
) => Promise<Read>;

const gracePeriod = (): Promise<void> => sleep(GRACE_MS, undefined, { ref: false });

const unavailable = (cause: string): TangleError =>
  new TangleError("BRAID_UNAVAILABLE", "Braid cannot be run", {
    cause,
    nextStep: "Install it, or add --builtin to run the profile on a coding agent of your own.",
    fix: "npm install --global @tangle-network/braid",
  });

const braidFailed = (what: string, cause: string | undefined): TangleError =>
  new TangleError("BRAID_FAILED", what, { cause, nextStep: "--builtin runs the same profile without Braid." });

function findBraid(): string {
  const { BRAID_BIN } = process.env;
  const found = Bun.which(BRAID_BIN?.includes("/") ? resolve(BRAID_BIN) : BRAID_BIN || "braid");
  if (found) return resolve(found);
  throw unavailable(BRAID_BIN ? `BRAID_BIN is ${BRAID_BIN}, which is not a program` : "there is no braid on PATH");
}

/** Starts Braid for `work`, and afterwards ends every process that it started. */
async function withBraid<Result>(
  program: string,
  profile: string,
  signal: AbortSignal,
  work: (request: Request) => Promise<Result>,
): Promise<Result> {
  await using cleanUp = new AsyncDisposableStack();
  // An empty folder, so that Braid's agent finds none of the user's files around it.
  const workspace = mkdtempSync(join(tmpdir(), "tangle-braid-"));
  cleanUp.defer(() => rmSync(workspace, { recursive: true, force: true }));
  const job = crypto.randomUUID();
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED_VARIABLES.test(name)));
  let child: Bun.Subprocess<"pipe", "pipe", "pipe">;
  try {
    child = Bun.spawn([program, "rpc", "--profile", profile], {
      cwd: workspace,
      env: { ...env, [JOB_VARIABLE]: job },
      stdio: ["pipe", "pipe", "pipe"],
      detached: true,
    });
  } catch (thrown) {
    throw unavailable(messageOf(thrown));
  }
  cleanUp.defer(async () => {
    if (!signal.aborted)
      await Promise.race([Promise.allSettled([child.stdin.end()]).then(() => child.exited), gracePeriod()]);
    await endTree({ job, leader: child.pid }, GRACE_MS);
  });

  const stderr = new Tail(KEPT_STDERR_BYTES);
  const broken = Promise.withResolvers<never>();
  broken.promise.catch(() => {});
  let listen: (reply: Reply) => void = () => {};
  async function readReplies(): Promise<void> {
    const lines = new JsonLines();
    for await (const bytes of child.stdout) for (const line of lines.feed(bytes)) if (v.is(Reply, line)) listen(line);
  }
  async function readStderr(): Promise<void> {
    for await (const bytes of child.stderr) stderr.add(bytes);
  }
  const drained = Promise.all([readReplies(), readStderr()]).catch(broken.reject);
  child.exited.then(async (exitCode) => {
    // Something that it started may hold its pipes open.
    await Promise.race([drained, gracePeriod()]);
    broken.reject(
      braidFailed(`Braid exited with code ${exitCode} before it answered`, stderr.text().trim() || undefined),
    );
  });
  signal.addEventListener("abort", () => broken.reject(signal.reason));

  const request: Request = (command, params, read) => {
    signal.throwIfAborted();
    const [requestId, operationId] = [`req-${crypto.randomUUID()}`, `op-${crypto.randomUUID()}`];
    const answer = Promise.withResolvers<NonNullable<ReturnType<typeof read>>>();
    listen = (reply) => {
      // An error has no id when Braid could not read the line.
      if ((reply.requestId ?? requestId) !== requestId) return;
      if (reply.type === "error")
        answer.reject(braidFailed(`Braid refused ${command}`, `${reply.code}: ${reply.message}`));
      else {
        const found = read(reply, operationId);
        if (found != null) answer.resolve(found);
      }
    };
    const line = JSON.stringify({
      version: 1,
      requestId,
      command,
      params,
      ...(MUTATIONS.includes(command) && { operationId }),
    });
    // A closed pipe shows as the exit, which has the reason.
    Promise.try(() => Promise.all([child.stdin.write(`${line}\n`), child.stdin.flush()])).catch(() => {});
    return Promise.race([answer.promise, broken.promise]);
  };
  const isAck = ({ type }: Reply): true | undefined => type === "ack" || undefined;
  await request("initialize", { workspace }, isAck);
  const result = await work(request);
  // The answer is worth having however Braid ends.
  await Promise.race([Promise.try(() => request("shutdown", {}, isAck)).catch(() => {}), gracePeriod()]);
  return result;
}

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
  return {
    describe: () =>
      withBraid(program, profile, signal, async (request) => {
        const { view } = await request("get_state", {}, (reply) =>
          reply.type === "state" ? v.parse(Selection, reply) : undefined,
        );
        const { profileName, ...selected } = view;
        return { braid: program, profile: profileName ?? profile, ...selected };
      }),
    analyse: (text) =>
      withBraid(program, profile, signal, async (request) => {
        const turn = await request("send", { text }, turnIn);
        if (turn.status !== "completed") throw braidFailed(`Braid's turn ended as ${turn.status}`, turn.error);
        if (!turn.text.trim()) throw braidFailed("Braid's turn gave no answer", turn.error);
        return { by: "braid", label: LABEL, text: turn.text };
      }),
  };
}
