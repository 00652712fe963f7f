// What the kubernetes and firecracker drivers do, once one of them is used.
// A sandbox is a pod while it runs, and its files on this machine while it is stopped.
import { DEFAULT_ENVIRONMENT } from "../../api/environment.ts";
import { TangleError } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import { logger } from "../../base/log.ts";
import { DEFAULTS, type RuntimeId } from "../../base/names.ts";
import { Channel } from "../../channel/channel.ts";
import type { KubernetesConfig } from "../../formats/config.ts";
import { configPath, readConfig } from "../../formats/config-file.ts";
import {
  LAYOUT,
  type Preparation,
  type Prepared,
  type Requirements,
  type SandboxSpec,
  type StartedGuest,
} from "../driver.ts";
import { hostPlatform } from "../linux-guest/platform.ts";
import { Cluster } from "./cluster.ts";
import { installGuest, trialOf } from "./image.ts";
import { type Address, findAddress } from "./kubeconfig.ts";
import { newPodName, type PodPlan, placementOf } from "./manifest.ts";
import { checkPermissions } from "./namespace.ts";
import { awaitPod, containerOf, createPod, deletePod, findPod, lossOf, type Pod, poll } from "./pods.ts";
import { lastStop, locationOf, restoreFiles, saveFiles, updateLocation } from "./saved-files.ts";
import { openSession, stopBy } from "./session.ts";

const OPEN_NETWORK = "This cluster lets a sandbox's pod past its NetworkPolicy";

export const settingsOf = async (home: string): Promise<KubernetesConfig> => (await readConfig(home)).kubernetes;

function runtimeClassOf(id: RuntimeId, settings: KubernetesConfig, home: string): string | undefined {
  if (id !== "firecracker") return settings.runtimeClass;
  if (settings.firecrackerRuntimeClass) return settings.firecrackerRuntimeClass;
  throw new TangleError("RUNTIME_UNAVAILABLE", "The firecracker runtime is not set up", {
    cause: "it needs a Kubernetes RuntimeClass that runs pods in microVMs",
    nextStep: `Name yours as kubernetes.firecrackerRuntimeClass in ${configPath(home)}.`,
  });
}

export async function check(id: RuntimeId, caller: CallerEnv, home: string): Promise<string> {
  const settings = await settingsOf(home);
  const runtimeClass = runtimeClassOf(id, settings, home);
  const cluster = new Cluster(await findAddress(caller, settings), caller);
  const { gitVersion } = await cluster.json<{ gitVersion: string }>("GET", "/version");
  await checkPermissions(cluster);
  const { context, namespace } = cluster.address;
  const parts = [`context ${context}`, `namespace ${namespace}`, runtimeClass ? `RuntimeClass ${runtimeClass}` : []];
  return [`Kubernetes ${gitVersion}`, ...parts].flat().join(", ");
}

export async function prepare(id: RuntimeId, requirements: Requirements, preparation: Preparation): Promise<Prepared> {
  const { environment, resources, network } = requirements;
  const { home, caller } = preparation;
  const settings = await settingsOf(home);
  const image = environment && environment !== DEFAULT_ENVIRONMENT ? environment : settings.image;
  if (!image) {
    throw new TangleError("RUNTIME_UNAVAILABLE", `The ${id} runtime has no image to run`, {
      nextStep: `Name one that has git and your agent with --environment, or as kubernetes.image in ${configPath(home)}.`,
    });
  }
  const runtimeClass = runtimeClassOf(id, settings, home);
  const address = await findAddress(caller, settings);
  const plan = { ...placementOf(resources, settings), sandboxId: "trial", home, image, runtimeClass, settings };
  const { platform, hasNetwork } = await trialOf(new Cluster(address, caller), plan, preparation);
  if (hasNetwork && (network.mode === "none" || network.allowHosts.length > 0)) {
    const flag = network.mode === "none" ? "--network none" : "--allow-host";
    throw new TangleError("UNSUPPORTED", `${OPEN_NETWORK}, so it cannot honour ${flag}`, {
      nextStep: "Use a network plugin that enforces policies, and a namespace where no other policy allows traffic.",
    });
  }
  const warnings = hasNetwork ? [`${OPEN_NETWORK}, so an agent can reach whatever the cluster's pods can.`] : [];
  const machine: Machine = { address, image, runtimeClass, warnings };
  return { machine, hostPlatform: platform === hostPlatform() };
}

/** The longest that Kubernetes holds back a container that keeps ending, and a little more. */
const RESTART_SECONDS = 330;
const SAVE_ATTEMPTS = 3;
const SAVE_TIMEOUT_MS = 1_800_000;

/** Stored with the sandbox. */
interface Machine {
  address: Address;
  image: string;
  runtimeClass?: string;
  warnings: string[];
}

export class PodSandbox {
  private readonly cluster: Cluster;

  constructor(
    private readonly spec: SandboxSpec,
    private readonly caller: CallerEnv,
  ) {
    this.cluster = new Cluster((spec.machine as Machine).address, caller);
  }

  async start(): Promise<StartedGuest> {
    const { id: sandboxId, dir, home, resources, machine, signal } = this.spec;
    const { image, runtimeClass, warnings } = machine as Machine;
    const settings = await settingsOf(home);
    const plan = { ...placementOf(resources, settings), sandboxId, home, image, runtimeClass, settings };
    let kept = await this.keptPod();
    if (kept && Date.now() > stopBy(kept)) kept = await this.fetchFiles().then(() => undefined);
    try {
      const pod = kept ?? (await this.newPod(plan));
      const env = await installGuest(this.cluster, pod.metadata.name, { home, caller: this.caller, signal });
      const maxProcesses = resources.maxProcesses ?? DEFAULTS.maxProcesses;
      const session = await openSession(this.cluster, pod, maxProcesses, stopBy(pod));
      return {
        ...session,
        layout: LAYOUT,
        env,
        warnings: [warnings, locationOf(dir).warning ?? []].flat(),
        onFilled: kept ? undefined : (feed) => restoreFiles(dir, feed),
        stop: async () => {
          await session.stop();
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
    const limit = setTimeout(session.stop, SAVE_TIMEOUT_MS);
    try {
      await saveFiles(this.spec.dir, new Channel(session.transport, "engine", async () => {}));
    } finally {
      clearTimeout(limit);
      await session.stop();
    }
  }
}
