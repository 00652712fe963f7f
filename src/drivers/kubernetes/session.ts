// The guest running in a pod, and why it ended.

import { TangleError } from "../../base/errors.ts";
import type { StartedGuest } from "../driver.ts";
import { explainGuestFailure } from "../image.ts";
import { guestVersion } from "../linux-guest/provide.ts";
import type { Cluster } from "./cluster.ts";
import { exec } from "./exec.ts";
import { avoidNode, containerOf, findPod, lossOf, type Pod, poll } from "./pods.ts";
import { GUEST_ENDED, guestScript, OUT_OF_MEMORY } from "./scripts.ts";

/** A node that has died does not close its connections. */
const WATCH_MS = 15_000;
/** A node reports a container's end a little after it. */
const STATUS_LAG_SECONDS = 8;
const EXIT_GRACE_MS = 5000;
const MAX_SAVING_MS = 600_000;

type Session = Required<Pick<StartedGuest, "transport" | "stop" | "diagnose" | "ranOutOfMemory">>;

/** When to stop the sandbox, so that its files are out before Kubernetes ends the pod. */
export function stopBy({ spec, status }: Pod): number {
  const allowedMs = spec.activeDeadlineSeconds * 1000;
  return Date.parse(status.startTime ?? "") + allowedMs - Math.min(MAX_SAVING_MS, allowedMs / 4);
}

const stopped = (cause: string, nextStep = "Its files are kept, and it starts again on its next use."): TangleError =>
  new TangleError("SANDBOX_LOST", "The sandbox stopped unexpectedly", { cause, nextStep });

const OOM_KILLED = "it ran out of memory (OOMKilled)";
const UNEXPLAINED = "the connection to its pod ended";
const outOfMemory = (): TangleError => stopped(OOM_KILLED);

const podLost = (cause: string): TangleError =>
  new TangleError("SANDBOX_LOST", "The sandbox was lost", {
    cause,
    nextStep: "What was done in it since it last stopped is gone.",
    details: { podLost: true },
  });

async function explainBreak(cluster: Cluster, before: Pod): Promise<TangleError> {
  const found = await poll({ seconds: STATUS_LAG_SECONDS }, async () => {
    const pod = await findPod(cluster, before.metadata.name);
    const [loss, container] = [lossOf(pod), pod && containerOf(pod)];
    if (loss) return podLost(loss);
    const hasEnded = !container?.state?.running || container.restartCount !== containerOf(before)?.restartCount;
    const exit = hasEnded ? (container?.state?.terminated ?? container?.lastState?.terminated) : undefined;
    return exit?.reason === "OOMKilled" ? outOfMemory() : undefined;
  }).catch(() => undefined);
  return found ?? stopped(UNEXPLAINED, "It starts again on its next use, if the pod is still there.");
}

/** With `until`, the session ends by itself at that time. */
export async function openSession(cluster: Cluster, pod: Pod, maxProcesses: number, until?: number): Promise<Session> {
  const { name } = pod.metadata;
  const guest = await exec(cluster, name, guestScript(await guestVersion(), maxProcesses));
  let reason: TangleError | undefined;
  let ending = false;
  const watch = setInterval(async () => {
    const loss = await findPod(cluster, name).then(lossOf, () => undefined);
    if (!loss) return;
    reason = podLost(loss);
    guest.disconnect();
  }, WATCH_MS);
  async function stop(): Promise<void> {
    ending = true;
    guest.endInput();
    const cut = setTimeout(guest.disconnect, EXIT_GRACE_MS);
    await guest.ended;
    clearTimeout(cut);
  }
  const expire = (): Promise<void> => {
    reason = stopped(
      `its pod was near its deadline of ${pod.spec.activeDeadlineSeconds} s (kubernetes.deadlineSeconds)`,
    );
    return stop();
  };
  const deadline = until ? setTimeout(expire, until - Date.now()) : undefined;
  guest.ended.then(() => {
    clearInterval(watch);
    clearTimeout(deadline);
  });

  async function* incoming(): AsyncGenerator<Uint8Array> {
    yield* guest.incoming;
    const { exitCode, stderr } = await guest.ended;
    if (!reason && ending) return;
    if (stderr.includes(OUT_OF_MEMORY)) reason ??= outOfMemory();
    if (exitCode !== GUEST_ENDED) reason ??= await explainBreak(cluster, pod);
    if (reason?.advice.details?.podLost) avoidNode(pod.spec.nodeName);
    if (reason) throw reason;
  }
  return {
    transport: { incoming: incoming(), write: guest.write },
    stop,
    ranOutOfMemory: async (wasNearLimit) =>
      reason?.advice.cause === OOM_KILLED || (wasNearLimit && reason?.advice.cause === UNEXPLAINED),
    diagnose: async () => reason?.advice.cause ?? explainGuestFailure((await guest.ended).stderr),
  };
}
