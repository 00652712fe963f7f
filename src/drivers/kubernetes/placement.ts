// What a sandbox asks of a node.

import type { Resources } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import type { KubernetesConfig } from "../../formats/config.ts";

type Quantities = Record<string, string>;
type Accelerator = KubernetesConfig["accelerators"][string];

/** An agent mostly waits for its model, so it reserves far less than it may use. */
const USUAL_REQUESTS: Quantities = { cpu: "250m", memory: "512Mi" };
const USUAL_LIMITS: Quantities = { cpu: "2", memory: "4Gi" };
const VENDORS: Record<string, Accelerator> = {
  nvidia: { resource: "nvidia.com/gpu" },
  amd: { resource: "amd.com/gpu" },
};

export interface Placement {
  resources: { requests: Quantities; limits: Quantities };
  nodeSelector: Record<string, string>;
  tolerations: object[];
}

/** The named kind, or the smallest that has the memory. */
function chooseAccelerator(
  { kind, memoryGB }: NonNullable<Resources["accelerator"]>,
  settings: KubernetesConfig,
): Accelerator {
  const known = Object.entries({ ...VENDORS, ...settings.accelerators });
  const wanted = kind ?? (memoryGB ? undefined : "nvidia");
  const [fitting] = known
    .filter(([name, one]) => (wanted ?? name) === name && (one.memoryGB ?? 0) >= (memoryGB ?? 0))
    .map(([, one]) => one)
    .sort((a, b) => (a.memoryGB ?? 0) - (b.memoryGB ?? 0));
  if (fitting) return fitting;
  const flags = [kind && `--accelerator-kind ${kind}`, memoryGB && `--accelerator-memory ${memoryGB}`];
  throw new TangleError("UNSUPPORTED", `The cluster's settings cannot honour ${flags.filter(Boolean).join(" ")}`, {
    cause: `the kinds are ${known.map(([name, one]) => (one.memoryGB ? `${name} (${one.memoryGB} GB)` : name)).join(", ")}`,
    nextStep: "Describe it under kubernetes.accelerators in config.json.",
  });
}

export function placementOf({ cpuCores, memoryMB, accelerator }: Resources, settings: KubernetesConfig): Placement {
  const device = accelerator && chooseAccelerator(accelerator, settings);
  const asked = {
    ...(cpuCores && { cpu: `${Math.round(cpuCores * 1000)}m` }),
    ...(memoryMB && { memory: `${memoryMB}Mi` }),
    ...(device && { [device.resource]: String(accelerator.count ?? 1) }),
  };
  return {
    resources: {
      requests: { ...USUAL_REQUESTS, ...settings.requests, ...asked },
      limits: { ...USUAL_LIMITS, ...settings.limits, ...asked },
    },
    nodeSelector: { "kubernetes.io/os": "linux", ...settings.nodeSelector, ...device?.nodeSelector },
    tolerations: [...settings.tolerations, ...(device ? [{ key: device.resource, operator: "Exists" }] : [])],
  };
}
