# A team's server, whose sandboxes are pods. Apply docs/kubernetes-rbac.yaml first, and set the two images below.
# The server has a namespace apart from its sandboxes, so that the role there cannot reach its keys.
apiVersion: v1
kind: Namespace
metadata:
  name: tangle-server
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: tangle, namespace: tangle-server }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: tangle-server, namespace: tangle }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: tangle }
subjects:
  - { kind: ServiceAccount, name: tangle, namespace: tangle-server }
---
apiVersion: v1
kind: ConfigMap
metadata: { name: tangle, namespace: tangle-server }
data:
  config.json: |
    { "kubernetes": { "namespace": "tangle", "image": "registry.example.com/agents:1" } }
---
apiVersion: v1
kind: Service
metadata: { name: tangle, namespace: tangle-server }
spec:
  selector: { app.kubernetes.io/name: tangle }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: tangle, namespace: tangle-server }
spec:
  # Servers share nothing, so there is one.
  replicas: 1
  serviceName: tangle
  selector:
    matchLabels: { app.kubernetes.io/name: tangle }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 100Gi }
  template:
    metadata:
      labels: { app.kubernetes.io/name: tangle }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9464" }
    spec:
      serviceAccountName: tangle
      enableServiceLinks: false
      # The pod's first process then reaps what git leaves behind.
      shareProcessNamespace: true
      # Time for --drain, and then to fetch the sandboxes' files.
      terminationGracePeriodSeconds: 720
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        # Otherwise each start would change the modes of users' files.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: server
          image: registry.example.com/tangle-server:1
          command:
            - sh
            - -c
            - mkdir -p "$TANGLE_HOME" && ln -sf /etc/tangle/config.json "$TANGLE_HOME" && exec tangle serve "$@"
            - serve
          # Put an Ingress that adds TLS in front of the Service.
          args: [--runtime=kubernetes, --host=0.0.0.0, --allow-http, --metrics-port=9464, --drain=600]
          envFrom:
            - secretRef: { name: model-keys }
          ports:
            - { name: http, containerPort: 4680 }
            - { name: metrics, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 1
            failureThreshold: 300
          readinessProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /health, port: http }
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: config, mountPath: /etc/tangle }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: config, configMap: { name: tangle } }
        - { name: tmp, emptyDir: {} }
