// A sandbox's pod: what it asks of a node, and its manifest.

import { hostname } from "node:os";
import type { Resources } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import type { KubernetesConfig } from "../../formats/config.ts";
import { LAYOUT, LOW_PORTS_SYSCTL } from "../driver.ts";
import { CONTAINER } from "./exec.ts";
import { initScript, KEEPER_SCRIPT, POD_FOLDER } from "./scripts.ts";

type Quantities = Record<string, string>;
type Accelerator = KubernetesConfig["accelerators"][string];

/** An agent mostly waits for its model, so it reserves far less than it may use. */
const USUAL_REQUESTS: Quantities = { cpu: "250m", memory: "512Mi" };
const USUAL_LIMITS: Quantities = { cpu: "2", memory: "4Gi" };
const VENDORS: Record<string, Accelerator> = {
  nvidia: { resource: "nvidia.com/gpu" },
  amd: { resource: "amd.com/gpu" },
};

interface Placement {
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

export const MANAGED = { "tangle.managed": "true" };
/** Above the ids that nodes give to their own users. */
const FIRST_UID = 1_000_000;
const UID_COUNT = 2 ** 30;

export interface PodPlan extends Placement {
  sandboxId: string;
  home: string;
  image: string;
  runtimeClass?: string;
  settings: KubernetesConfig;
}

const shortHash = (text: string): string => Bun.SHA256.hash(text, "hex").slice(0, 16);

/** New for each pod, so that none waits for the one before it to go. */
export function newPodName(sandboxId: string): string {
  const stem = sandboxId.toLowerCase().replace(/[^a-z0-9]+/g, "-");
  return `tangle-${stem.slice(0, 44)}-${crypto.randomUUID().slice(0, 8)}`;
}

function avoiding(nodes: string[]): object | undefined {
  if (nodes.length === 0) return undefined;
  const matchFields = nodes.map((node) => ({ key: "metadata.name", operator: "NotIn", values: [node] }));
  const preferredDuringSchedulingIgnoredDuringExecution = [{ weight: 100, preference: { matchFields } }];
  return { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution } };
}

/** It meets the "restricted" Pod Security Standard. */
export function podManifest(name: string, plan: PodPlan, troubledNodes: string[]): object {
  const { sandboxId, home, image, resources, nodeSelector, tolerations, runtimeClass, settings } = plan;
  const uid = FIRST_UID + (Number.parseInt(shortHash(sandboxId).slice(0, 8), 16) % UID_COUNT);
  const ofThisHome = { "tangle.home": shortHash(`${hostname()}:${home}`) };
  const container = (name: string, script: string, mounts: object[] = []): object => ({
    name,
    image,
    // Kubernetes expands $(NAME) and turns $$ into $.
    command: ["sh", "-c", script.replaceAll("$", () => "$$")],
    workingDir: "/",
    resources,
    securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } },
    terminationMessagePolicy: "FallbackToLogsOnError",
    volumeMounts: [{ name: "files", mountPath: POD_FOLDER }, ...mounts],
  });
  const mounts = [
    ...Object.entries(LAYOUT).map(([subPath, mountPath]) => ({ name: "files", subPath, mountPath })),
    ...["passwd", "group"].map((subPath) => ({ name: "files", subPath, mountPath: `/etc/${subPath}`, readOnly: true })),
    { name: "memory", mountPath: "/dev/shm" },
  ];
  return {
    metadata: {
      name,
      labels: { ...MANAGED, ...ofThisHome, "tangle.sandbox": sandboxId },
      annotations: { "cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true" },
    },
    spec: {
      initContainers: [container("prepare", initScript({ uid, gid: uid }))],
      containers: [container(CONTAINER, KEEPER_SCRIPT, mounts)],
      volumes: [
        { name: "files", emptyDir: {} },
        { name: "memory", emptyDir: { medium: "Memory" } },
      ],
      // A container that runs out of memory comes back to the same files.
      restartPolicy: "OnFailure",
      activeDeadlineSeconds: settings.deadlineSeconds,
      terminationGracePeriodSeconds: 1,
      hostname: "sandbox",
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      dnsPolicy: "None",
      dnsConfig: { nameservers: ["127.0.0.1"] },
      securityContext: {
        runAsNonRoot: true,
        runAsUser: uid,
        runAsGroup: uid,
        seccompProfile: { type: "RuntimeDefault" },
        sysctls: [{ name: LOW_PORTS_SYSCTL, value: "0" }],
      },
      imagePullSecrets: settings.imagePullSecrets.map((name) => ({ name })),
      runtimeClassName: runtimeClass,
      nodeSelector,
      tolerations,
      affinity: avoiding(troubledNodes),
    },
  };
}
