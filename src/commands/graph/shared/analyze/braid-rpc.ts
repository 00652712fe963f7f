// One `braid rpc` process, and the JSON Lines that it speaks.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as v from "valibot";
import { messageOf, TangleError } from "../../../../base/errors.ts";
import { JsonLines } from "../../../../base/json-lines.ts";
import { endTree, JOB_VARIABLE } from "../../../../base/process-tree.ts";
import { Tail } from "../../../../base/tail.ts";

const GRACE_MS = 1000;
const KEPT_STDERR_BYTES = 2000;
const MUTATIONS = ["send", "shutdown"];
/** Braid is outside any sandbox and keeps its own credentials, so it gets none of the user's keys. */
const PASSED_ON =
  /^(PATH|HOME|USER|LANG|TZ|TMPDIR|XDG_\w+|DBUS_SESSION_BUS_ADDRESS|(HTTPS?|ALL|NO)_PROXY|(https?|all|no)_proxy|NODE_EXTRA_CA_CERTS|SSL_CERT_FILE|BRAID_\w+)$/;

const Reply = v.looseObject({
  type: v.picklist(["ack", "state", "error"]),
  requestId: v.optional(v.string()),
  code: v.optional(v.string()),
  message: v.optional(v.string()),
});
export type Reply = v.InferOutput<typeof Reply>;

export interface BraidRpc extends AsyncDisposable {
  /** An empty folder, so that Braid's agent finds none of the user's files around it. */
  workspace: string;
  /** Waits for the first reply to this request that `read` makes something of. */
  request<Read>(
    command: string,
    params: object,
    read: (reply: Reply, operationId: string) => Read | undefined,
  ): Promise<Read>;
}

const unavailable = (cause: string): TangleError =>
  new TangleError("BRAID_UNAVAILABLE", "Braid cannot be run", {
    cause,
    nextStep: "Install it, or add --builtin to run the profile on a coding agent of your own.",
    fix: "npm install --global @tangle-network/braid",
  });

export const braidFailed = (what: string, cause: string | undefined): TangleError =>
  new TangleError("BRAID_FAILED", what, { cause, nextStep: "--builtin runs the same profile without Braid." });

export function findBraid(): string {
  const { BRAID_BIN } = process.env;
  const found = Bun.which(BRAID_BIN?.includes("/") ? resolve(BRAID_BIN) : BRAID_BIN || "braid");
  if (found) return resolve(found);
  throw unavailable(BRAID_BIN ? `BRAID_BIN is ${BRAID_BIN}, which is not a program` : "there is no braid on PATH");
}

/** Disposing of it ends every process that it started. */
export async function startBraid(program: string, profile: string, signal: AbortSignal): Promise<BraidRpc> {
  await using opening = new AsyncDisposableStack();
  const workspace = mkdtempSync(join(tmpdir(), "tangle-braid-"));
  opening.defer(() => rmSync(workspace, { recursive: true, force: true }));
  const job = crypto.randomUUID();
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => PASSED_ON.test(name)));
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
  opening.defer(async () => {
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

  const cleanUp = opening.move();
  return {
    workspace,
    request(command, params, read) {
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
      const request = { version: 1, requestId, command, params, ...(MUTATIONS.includes(command) && { operationId }) };
      // A closed pipe shows as the exit, which has the reason.
      Promise.try(() => Promise.all([child.stdin.write(`${JSON.stringify(request)}\n`), child.stdin.flush()])).catch(
        () => {},
      );
      return Promise.race([answer.promise, broken.promise]);
    },
    [Symbol.asyncDispose]: () => cleanUp.disposeAsync(),
  };
}

export const gracePeriod = (): Promise<void> => sleep(GRACE_MS, undefined, { ref: false });
