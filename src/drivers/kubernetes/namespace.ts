// What the namespace must allow and hold before any pod is made in it.
import { TangleError } from "../../base/errors.ts";
import { ifExists, ifMissing } from "../image.ts";
import type { Cluster } from "./cluster.ts";
import { MANAGED } from "./manifest.ts";

const POLICY = "tangle-deny-all";
const NETWORKING = "networking.k8s.io";
const DENY_ALL = { podSelector: { matchLabels: MANAGED }, policyTypes: ["Ingress", "Egress"] };
const NEEDED = [
  ...["create", "get", "delete"].map((verb) => ({ verb, resource: "pods" })),
  ...["create", "get"].map((verb) => ({ verb, resource: "pods", subresource: "exec" })),
  { verb: "get", resource: "networkpolicies", group: NETWORKING },
];

/** Asked first, or a pod could be made that can be neither used nor deleted. */
export async function checkPermissions(cluster: Cluster): Promise<void> {
  const { namespace } = cluster.address;
  const answers = await Promise.all(
    NEEDED.map(async (needed) => {
      const spec = { resourceAttributes: { ...needed, namespace } };
      const reviews = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
      const { status } = await cluster.json<{ status: { allowed: boolean } }>("POST", reviews, { spec });
      return status.allowed ? [] : `${needed.verb} ${needed.resource}${"subresource" in needed ? "/exec" : ""}`;
    }),
  );
  const missing = answers.flat();
  if (missing.length === 0) return;
  throw new TangleError("RUNTIME_UNAVAILABLE", `You may not run sandboxes in the namespace ${namespace}`, {
    cause: `you cannot ${missing.join(", ")}`,
    nextStep: "Ask for the role in docs/kubernetes-rbac.yaml, or set kubernetes.namespace in config.json.",
  });
}

/** One policy covers every sandbox, so it is in force before a pod starts. */
export async function ensureNetworkPolicy(cluster: Cluster): Promise<void> {
  const policies = cluster.path("networkpolicies", `apis/${NETWORKING}/v1`);
  const found = await cluster.json<{ spec: object }>("GET", `${policies}/${POLICY}`).catch(ifMissing);
  if (!found) {
    const policy = { metadata: { name: POLICY, labels: MANAGED }, spec: DENY_ALL };
    await cluster.json("POST", policies, policy).catch(ifExists);
  } else if (!Bun.deepEquals(found.spec, DENY_ALL)) {
    throw new TangleError("RUNTIME_UNAVAILABLE", `The NetworkPolicy ${POLICY} has been changed`, {
      nextStep: "Delete it, and it is made again.",
      fix: `kubectl delete networkpolicy ${POLICY} --namespace ${cluster.address.namespace}`,
    });
  }
}
