# Three nodes on a Kafka cluster that is already there. docs/deploying.md has the steps that come first.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: annals
spec:
  serviceName: annals-nodes
  replicas: 3
  # The first pod makes the archive, and the others then join it.
  podManagementPolicy: OrderedReady
  selector:
    matchLabels: { app.kubernetes.io/name: annals }
  template:
    metadata:
      labels: { app.kubernetes.io/name: annals }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: { app.kubernetes.io/name: annals }
      initContainers:
        - name: init
          image: &image registry.example.com/annals:0.1.0
          args: [init]
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts: &mounts
            - { name: data, mountPath: /data }
            - { name: settings, mountPath: /data/annals.toml, subPath: annals.toml, readOnly: true }
            - { name: secrets, mountPath: /etc/annals, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      containers:
        - name: annals
          image: *image
          env:
            - name: POD
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: ANNALS_ADVERTISE
              value: $(POD).annals-nodes:7481
          ports:
            - { name: http, containerPort: 7480 }
            - { name: nodes, containerPort: 7481 }
          livenessProbe:
            httpGet: { path: /livez, port: http }
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 3
          resources:
            requests: { cpu: "1", memory: 2Gi }
            limits: { memory: 4Gi }
          securityContext: *confined
          volumeMounts: *mounts
      volumes:
        - { name: settings, configMap: { name: annals } }
        - { name: secrets, secret: { secretName: annals, defaultMode: 288 } } # 0440
        - { name: tmp, emptyDir: { medium: Memory, sizeLimit: 256Mi } }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 100Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: annals
spec:
  selector: { app.kubernetes.io/name: annals }
  ports:
    - { name: http, port: 7480, targetPort: http }
---
apiVersion: v1
kind: Service
metadata:
  name: annals-nodes
spec:
  clusterIP: None
  # A node may become the writer before its first probe has passed.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: annals }
  ports:
    - { name: nodes, port: 7481, targetPort: nodes }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: annals
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: annals }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: annals
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: annals }
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: http }]
    - ports: [{ port: nodes }]
      from:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: annals }
