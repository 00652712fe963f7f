// Making, awaiting and deleting pods, and reading what Kubernetes says of them.

import { setTimeout as sleep } from "node:timers/promises";
import { TangleError } from "../../base/errors.ts";
import { ifMissing, statusOf } from "../image.ts";
import type { Cluster } from "./cluster.ts";
import { type PodPlan, podManifest } from "./manifest.ts";
import { ensureNetworkPolicy } from "./namespace.ts";

interface ContainerState {
  running?: object;
  waiting?: { reason?: string; message?: string };
  terminated?: { reason?: string; message?: string; exitCode: number };
}

interface ContainerStatus {
  restartCount: number;
  state?: ContainerState;
  lastState?: ContainerState;
}

export interface Pod {
  metadata: { name: string; deletionTimestamp?: string };
  spec: { nodeName?: string; activeDeadlineSeconds: number; containers: { image: string }[] };
  status: {
    phase: string;
    reason?: string;
    message?: string;
    startTime?: string;
    conditions?: { type: string; status: string; reason?: string; message?: string }[];
    initContainerStatuses?: ContainerStatus[];
    containerStatuses?: ContainerStatus[];
  };
}

const PULL_FAILURES = /^(ErrImagePull|ImagePullBackOff|InvalidImageName|ErrImageNeverPull)$/;
const START_FAILURES = /^(CreateContainer(Config)?Error|RunContainerError)$/;

export const containerOf = (pod: Pod): ContainerStatus | undefined => pod.status.containerStatuses?.[0];

/** Why the pod and its files are gone for good, if they are. */
export function lossOf(pod: Pod | undefined): string | undefined {
  if (!pod) return "its pod was deleted";
  const { phase, reason, message, conditions } = pod.status;
  const disruption = conditions?.find(({ type, status }) => type === "DisruptionTarget" && status === "True");
  if (reason === "DeadlineExceeded") return `its pod reached its deadline of ${pod.spec.activeDeadlineSeconds} s`;
  const isOver = pod.metadata.deletionTimestamp || phase === "Failed" || phase === "Succeeded";
  if (!isOver) return undefined;
  if (disruption || reason === "Evicted")
    return `its pod was evicted from ${pod.spec.nodeName} (${(message ?? disruption?.message)?.trim()})`;
  return pod.metadata.deletionTimestamp ? "its pod was deleted" : `its pod ended (${message ?? reason ?? phase})`;
}

/** The scheduler's reason, while no node will take the pod. */
const whyUnscheduled = ({ status }: Pod): string | undefined =>
  status.conditions?.find(({ type, status }) => type === "PodScheduled" && status === "False")?.message;

/** Why a pod that has never run cannot start, if waiting will not help. */
function startFailureOf({ spec, status }: Pod): TangleError | undefined {
  const image = spec.containers[0]?.image;
  for (const { state, lastState } of [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])]) {
    const { reason = "", message } = state?.waiting ?? {};
    if (PULL_FAILURES.test(reason)) {
      return new TangleError("RUNTIME_UNAVAILABLE", `The cluster could not pull the image ${image}`, {
        cause: message,
        nextStep: "Check its name. For a private one, name a secret in kubernetes.imagePullSecrets in config.json.",
      });
    }
    const exit = state?.terminated ?? lastState?.terminated;
    if (!exit?.exitCode && !START_FAILURES.test(reason)) continue;
    return new TangleError("RUNTIME_UNAVAILABLE", `The image ${image} could not start as a sandbox`, {
      cause: (exit?.message ?? exit?.reason ?? message)?.trim(),
      nextStep: "Use an amd64 or arm64 Linux image that has a shell, gzip and git.",
    });
  }
  return undefined;
}

const FIRST_POLL_MS = 100;
const MAX_POLL_MS = 2000;
const AVOID_NODE_MS = 600_000;

interface Wait {
  seconds: number;
  signal?: AbortSignal;
  /** Called at each look that finds the cluster or the namespace's quota full. */
  onFull?(reason: string): unknown;
}

/** When each node last lost a pod of ours. */
const losses = new Map<string, number>();

export function avoidNode(name: string | undefined): void {
  if (name) losses.set(name, Date.now());
}

export const findPod = (cluster: Cluster, name: string): Promise<Pod | undefined> =>
  cluster.json<Pod>("GET", cluster.path(`pods/${name}`)).catch(ifMissing);

export const deletePod = (cluster: Cluster, name: string): Promise<unknown> =>
  cluster.json("DELETE", cluster.path(`pods/${name}`)).catch(ifMissing);

/** Looks less often as time passes. Gives nothing once the wait is over. */
export async function poll<T>({ seconds, signal }: Wait, look: () => Promise<T | undefined>): Promise<T | undefined> {
  for (const startedAt = Date.now(); ; ) {
    signal?.throwIfAborted();
    const found = await look();
    const waited = Date.now() - startedAt;
    if (found || waited > seconds * 1000) return found;
    await sleep(Math.min(MAX_POLL_MS, FIRST_POLL_MS + waited / 20), undefined, { signal }).catch(() => {});
  }
}

const noRoom = (cause: string, { seconds }: Wait): TangleError =>
  new TangleError("RUNTIME_UNAVAILABLE", `The cluster had no room for the sandbox in ${seconds} s`, {
    cause,
    nextStep: "Ask for less, run fewer at once, or raise kubernetes.pendingSeconds in config.json.",
    details: { noRoom: true },
  });

export async function createPod(cluster: Cluster, name: string, plan: PodPlan, wait: Wait): Promise<void> {
  await ensureNetworkPolicy(cluster);
  const troubled = [...losses].filter(([, at]) => Date.now() - at < AVOID_NODE_MS).map(([node]) => node);
  let quota = "";
  const created = await poll(wait, async () => {
    try {
      await cluster.json("POST", cluster.path("pods"), podManifest(name, plan, troubled));
      return true;
    } catch (thrown) {
      const { cause = "" } = TangleError.from(thrown).advice;
      if (cause.includes("already exists")) return true;
      // A 409 means that two pods were counted against the quota at once, so try again.
      if (!cause.includes("exceeded quota") && statusOf(thrown) !== 409) {
        if (!statusOf(thrown)) throw thrown;
        throw new TangleError("RUNTIME_UNAVAILABLE", "Kubernetes refused the sandbox's pod", { cause });
      }
      quota = cause;
      await wait.onFull?.("the namespace's quota is used up");
      return undefined;
    }
  });
  if (!created) throw noRoom(quota, wait);
}

async function lastWarning(cluster: Cluster, name: string): Promise<string | undefined> {
  const query = new URLSearchParams({ fieldSelector: `involvedObject.name=${name},type=Warning` });
  const events = cluster.json<{ items: { message: string }[] }>("GET", cluster.path(`events?${query}`));
  return (await events.catch(() => undefined))?.items.at(-1)?.message;
}

/** Waits for a new pod to run. */
export async function awaitPod(cluster: Cluster, name: string, wait: Wait): Promise<Pod> {
  let pod: Pod | undefined;
  const running = await poll(wait, async () => {
    const node = pod?.spec.nodeName;
    pod = await findPod(cluster, name);
    const cause = lossOf(pod);
    if (cause || !pod) {
      avoidNode(node);
      const advice = { cause, details: { podLost: true } };
      throw new TangleError("RUNTIME_UNAVAILABLE", "The sandbox was lost as it started", advice);
    }
    if (containerOf(pod)?.state?.running) return pod;
    const [failure, unscheduled] = [startFailureOf(pod), whyUnscheduled(pod)];
    if (failure) throw failure;
    if (unscheduled) await wait.onFull?.(unscheduled);
    return undefined;
  });
  if (running) return running;
  const unscheduled = pod && whyUnscheduled(pod);
  if (unscheduled) throw noRoom(unscheduled, wait);
  avoidNode(pod?.spec.nodeName);
  throw new TangleError("RUNTIME_UNAVAILABLE", `The sandbox's pod was still pending after ${wait.seconds} s`, {
    cause: await lastWarning(cluster, name),
    nextStep: "If its image is slow to pull, raise kubernetes.pendingSeconds in config.json.",
  });
}
