// What the kubernetes and firecracker drivers do, once one of them is used.

import { DEFAULT_ENVIRONMENT } from "../../api/environment.ts";
import { TangleError } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import type { RuntimeId } from "../../base/names.ts";
import type { KubernetesConfig } from "../../formats/config.ts";
import { configPath, readConfig } from "../../formats/config-file.ts";
import type { Preparation, Prepared, Requirements, SandboxSpec, StartedGuest } from "../driver.ts";
import { hostPlatform } from "../linux-guest/platform.ts";
import { Cluster } from "./cluster.ts";
import { findAddress } from "./kubeconfig.ts";
import { checkPermissions } from "./namespace.ts";
import { placementOf } from "./placement.ts";
import { type Machine, PodSandbox } from "./sandbox.ts";
import { trialOf } from "./trial.ts";

export { acceptLoss, PodSandbox } from "./sandbox.ts";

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

export async function start(spec: SandboxSpec, caller: CallerEnv): Promise<StartedGuest> {
  const { id: sandboxId, home, resources } = spec;
  const { image, runtimeClass } = spec.machine as Machine;
  const settings = await settingsOf(home);
  const plan = { ...placementOf(resources, settings), sandboxId, home, image, runtimeClass, settings };
  return new PodSandbox(spec, caller).start(plan);
}
