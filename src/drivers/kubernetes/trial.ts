// A short-lived pod that finds an image's platform and tests the network policy, before anything is copied.

import { logger } from "../../base/log.ts";
import { oneAtATime } from "../../base/one-at-a-time.ts";
import type { Preparation } from "../driver.ts";
import type { LinuxPlatform } from "../linux-guest/platform.ts";
import type { Cluster } from "./cluster.ts";
import { run } from "./exec.ts";
import { inspectImage } from "./install.ts";
import { newPodName, type PodPlan } from "./manifest.ts";
import { awaitPod, createPod, deletePod } from "./pods.ts";
import { NETWORK_SCRIPT } from "./scripts.ts";

const KEPT_MS = 600_000;

export interface Trial {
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
