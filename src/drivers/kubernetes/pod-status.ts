// Reads what Kubernetes says of a pod.
import { TangleError } from "../../base/errors.ts";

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
export const whyUnscheduled = ({ status }: Pod): string | undefined =>
  status.conditions?.find(({ type, status }) => type === "PodScheduled" && status === "False")?.message;

/** What no waiting will mend, in a pod that has never run. */
export function startFailureOf({ spec, status }: Pod): TangleError | undefined {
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
