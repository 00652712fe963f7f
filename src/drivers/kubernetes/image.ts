// Learns what a pod's image is, and puts the guest in it.
// Before anything is copied, a short-lived trial pod finds the image's platform and tests the network policy.
import { createReadStream } from "node:fs";
import { TangleError } from "../../base/errors.ts";
import { logger } from "../../base/log.ts";
import { oneAtATime } from "../../base/one-at-a-time.ts";
import type { Preparation } from "../driver.ts";
import { imageEnvironment } from "../image.ts";
import { ALPINE_MARK, type LinuxPlatform, LOADERS, platformsOf } from "../linux-guest/platform.ts";
import { type GuestOptions, guestVersion, provideGzippedGuest } from "../linux-guest/provide.ts";
import type { Cluster } from "./cluster.ts";
import { run } from "./exec.ts";
import { newPodName, type PodPlan } from "./manifest.ts";
import { awaitPod, createPod, deletePod } from "./pods.ts";
import { inspectScript, installScript, NETWORK_SCRIPT } from "./scripts.ts";

const ARCHITECTURES: Record<string, string> = { x86_64: "amd64", aarch64: "arm64" };
const UPLOAD_CHUNK_BYTES = 256 * 1024;
/** Set by the cluster or the shell, not by the image. */
const NOT_THE_IMAGES = /^(KUBERNETES_\w+|HOSTNAME|PWD|SHLVL|_)=/;

interface ImageFacts {
  platform: LinuxPlatform;
  env: Record<string, string>;
  hasGuest: boolean;
}

async function inspectImage(cluster: Cluster, pod: string, signal?: AbortSignal): Promise<ImageFacts> {
  const script = inspectScript(await guestVersion());
  const output = await run(cluster, pod, { script, failure: "The sandbox's pod did not answer", signal });
  const [findings = "", ...variables] = output.split("\0");
  const [machine = "", ...found] = findings.split("\n");
  const candidates = platformsOf(ARCHITECTURES[machine] ?? machine, found.includes(ALPINE_MARK));
  const platform = candidates.find((one) => found.includes(LOADERS[one]));
  if (!platform || !found.includes("gzip")) {
    throw new TangleError("RUNTIME_UNAVAILABLE", "That image cannot be a sandbox", {
      cause: platform ? "it has no gzip" : `it has neither glibc nor musl for ${machine}`,
      nextStep: "Use an amd64 or arm64 Linux image that has a shell, gzip and git.",
    });
  }
  const env = imageEnvironment(variables.filter((pair) => pair && !NOT_THE_IMAGES.test(pair)));
  return { platform, env, hasGuest: found.includes("guest") };
}

/** Returns the image's environment. */
export async function installGuest(cluster: Cluster, pod: string, options: GuestOptions): Promise<ImageFacts["env"]> {
  const { signal } = options;
  const { platform, env, hasGuest } = await inspectImage(cluster, pod, signal);
  if (hasGuest) return env;
  const packed = await provideGzippedGuest(platform, options);
  await run(cluster, pod, {
    script: installScript(await guestVersion()),
    stdin: createReadStream(packed, { highWaterMark: UPLOAD_CHUNK_BYTES }),
    failure: "The guest could not be copied into the sandbox's pod",
    signal,
  });
  return env;
}

const KEPT_MS = 600_000;

interface Trial {
  platform: LinuxPlatform;
  hasNetwork: boolean;
}

const trials = new Map<string, Trial & { at: number }>();

async function tryImage(cluster: Cluster, plan: PodPlan, { progress, signal }: Preparation): Promise<Trial> {
  const name = newPodName(plan.sandboxId);
  const seconds = plan.settings.pendingSeconds;
  let said: string | undefined;
  const onFull = async (reason: string): Promise<void> => {
    if (reason !== said) await progress.step(`Waiting for room in the cluster: ${reason}`);
    said = reason;
  };
  await progress.step(`Trying ${plan.image} on the cluster`);
  try {
    // No record names this pod, so give it a short deadline in case the engine is killed.
    const settings = { ...plan.settings, deadlineSeconds: seconds + 60 };
    await createPod(cluster, name, { ...plan, settings }, { seconds, signal, onFull });
    await awaitPod(cluster, name, { seconds, signal, onFull });
    const [{ platform }, network] = await Promise.all([
      inspectImage(cluster, name, signal),
      run(cluster, name, { script: NETWORK_SCRIPT, failure: "The sandbox's pod did not answer", signal }),
    ]);
    return { platform, hasNetwork: network.includes("open") };
  } finally {
    await deletePod(cluster, name).catch(logger.error);
  }
}

export function trialOf(cluster: Cluster, plan: PodPlan, preparation: Preparation): Promise<Trial> {
  const key = JSON.stringify([cluster.address, plan.image, plan.runtimeClass, plan.nodeSelector]);
  return oneAtATime(key, async () => {
    const kept = trials.get(key);
    if (kept && Date.now() - kept.at < KEPT_MS) return kept;
    const trial = await tryImage(cluster, plan, preparation);
    trials.set(key, { ...trial, at: Date.now() });
    return trial;
  });
}
