// One sandbox's life: a pod while it runs, and its files on this machine while it is stopped.

import { TangleError } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import { logger } from "../../base/log.ts";
import { DEFAULTS } from "../../base/names.ts";
import { Channel } from "../../channel/channel.ts";
import { LAYOUT, type SandboxSpec, type StartedGuest } from "../driver.ts";
import { Cluster } from "./cluster.ts";
import { installGuest } from "./install.ts";
import type { Address } from "./kubeconfig.ts";
import { newPodName, type PodPlan } from "./manifest.ts";
import { containerOf, lossOf, type Pod } from "./pod-status.ts";
import { awaitPod, createPod, deletePod, findPod, poll } from "./pods.ts";
import { locationOf, restoreFiles, saveFiles, updateLocation } from "./saved-files.ts";
import { openSession, stopBy } from "./session.ts";

/** The longest that Kubernetes holds back a container that keeps ending, and a little more. */
const RESTART_SECONDS = 330;
const SAVE_ATTEMPTS = 3;
const SAVE_TIMEOUT_MS = 1_800_000;

/** Stored with the sandbox. */
export interface Machine {
  address: Address;
  image: string;
  runtimeClass?: string;
  warnings: string[];
}

const lastStop = (dir: string): string => {
  const { saved } = locationOf(dir);
  return saved ? `as they were when it stopped at ${saved.at}` : "that it was created with";
};

/** Lets a sandbox whose loss has been reported start again, with a warning. */
export function acceptLoss({ dir }: SandboxSpec): void {
  const { lost } = locationOf(dir);
  if (lost)
    updateLocation(dir, { lost: undefined, warning: `It went back to the files ${lastStop(dir)}, because ${lost}.` });
}

export class PodSandbox {
  private readonly cluster: Cluster;

  constructor(
    private readonly spec: SandboxSpec,
    private readonly caller: CallerEnv,
  ) {
    this.cluster = new Cluster((spec.machine as Machine).address, caller);
  }

  async start(plan: PodPlan): Promise<StartedGuest> {
    const { dir, home, resources, machine, signal } = this.spec;
    let kept = await this.keptPod();
    if (kept && Date.now() > stopBy(kept)) kept = await this.fetchFiles().then(() => undefined);
    try {
      const pod = kept ?? (await this.newPod(plan));
      const env = await installGuest(this.cluster, pod.metadata.name, { home, caller: this.caller, signal });
      const session = await openSession(
        this.cluster,
        pod,
        resources.maxProcesses ?? DEFAULTS.maxProcesses,
        stopBy(pod),
      );
      return {
        ...{ transport: session.transport, diagnose: session.diagnose, layout: LAYOUT, env },
        ranOutOfMemory: session.ranOutOfMemory,
        warnings: [(machine as Machine).warnings, locationOf(dir).warning ?? []].flat(),
        onFilled: kept ? undefined : (feed) => restoreFiles(dir, feed),
        stop: async () => {
          await session.end();
          if (!locationOf(dir).inPod) await this.release().catch(logger.error);
        },
      };
    } catch (thrown) {
      if (!kept) await this.release().catch(logger.error);
      throw thrown;
    }
  }

  /** Brings the files back, and only then lets the pod go. */
  async fetchFiles(): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      const pod = await this.keptPod();
      try {
        if (pod) await this.save(pod);
        return await this.release();
      } catch (thrown) {
        if (attempt < SAVE_ATTEMPTS) await Bun.sleep(attempt * 1000);
        else {
          throw new TangleError("RUNTIME_UNAVAILABLE", "The sandbox's files could not be brought back from its pod", {
            cause: TangleError.from(thrown).summary,
            nextStep: "They stay in the pod until its deadline. Stop the sandbox again before then.",
            fix: `tangle sandbox stop ${this.spec.id}`,
          });
        }
      }
    }
  }

  /** Deletes the pod, if there is one, with whatever is in it. */
  async release(): Promise<void> {
    const { pod } = locationOf(this.spec.dir);
    if (!pod) return;
    await deletePod(this.cluster, pod);
    updateLocation(this.spec.dir, { pod: undefined });
  }

  private async newPod(plan: PodPlan): Promise<Pod> {
    const { id, dir, signal, makeRoom } = this.spec;
    await this.release();
    const name = newPodName(id);
    updateLocation(dir, { pod: name });
    const wait = { seconds: plan.settings.pendingSeconds, signal, onFull: makeRoom };
    await createPod(this.cluster, name, plan, wait);
    return awaitPod(this.cluster, name, wait);
  }

  /** The pod that still holds the newest files, if they have not been saved. Throws if it is lost. */
  private async keptPod(): Promise<Pod | undefined> {
    const { id, dir, signal } = this.spec;
    const { pod: name, inPod } = locationOf(dir);
    if (name && inPod) {
      const found = await poll({ seconds: RESTART_SECONDS, signal }, async () => {
        const pod = await findPod(this.cluster, name);
        return lossOf(pod) ?? (pod && containerOf(pod)?.state?.running ? pod : undefined);
      });
      if (!found) throw new TangleError("RUNTIME_UNAVAILABLE", `The container in the pod ${name} did not start again`);
      if (typeof found !== "string") return found;
      updateLocation(dir, { inPod: false, lost: found });
      await this.release().catch(logger.error);
    }
    const { lost } = locationOf(dir);
    if (!lost) return undefined;
    throw new TangleError("INVALID_STATE", "This sandbox's newest files are gone", {
      cause: lost,
      nextStep: `Delete it, or resume it to go back to the files ${lastStop(dir)}.`,
      fix: `tangle sandbox resume ${id}`,
      details: { podLost: true },
    });
  }

  private async save(pod: Pod): Promise<void> {
    await installGuest(this.cluster, pod.metadata.name, { home: this.spec.home, caller: this.caller });
    const session = await openSession(this.cluster, pod, DEFAULTS.maxProcesses);
    const limit = setTimeout(session.end, SAVE_TIMEOUT_MS);
    try {
      await saveFiles(this.spec.dir, new Channel(session.transport, "engine", async () => {}));
    } finally {
      clearTimeout(limit);
      await session.end();
    }
  }
}
