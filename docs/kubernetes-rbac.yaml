# All that tangle needs, in one namespace. See kubernetes.md.
apiVersion: v1
kind: Namespace
metadata:
  name: tangle
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: tangle, namespace: tangle }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: tangle, namespace: tangle }
rules:
  - { apiGroups: [""], resources: [pods], verbs: [create, get, delete] }
  # A WebSocket needs get, and newer clusters also ask for create.
  - { apiGroups: [""], resources: [pods/exec], verbs: [create, get] }
  # Only events say why a node cannot start a pod.
  - { apiGroups: [""], resources: [events], verbs: [list] }
  - { apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [create, get] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: tangle, namespace: tangle }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: tangle }
subjects:
  - { kind: ServiceAccount, name: tangle, namespace: tangle }
  - { kind: Group, name: tangle-users, apiGroup: rbac.authorization.k8s.io }
---
# A sandbox's newest files are in its pod, so a drain waits until tangle has saved them and deleted it.
# For pods with no controller, Kubernetes takes only a whole number here.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: tangle-sandboxes, namespace: tangle }
spec:
  minAvailable: 1000000
  selector:
    matchLabels: { tangle.managed: "true" }
