apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: quern-worker
spec:
  replicas: 3
  # Workers go by their addresses, so no service has this name.
  serviceName: quern-worker
  podManagementPolicy: Parallel
  # A restarted worker catches up before the next one stops.
  minReadySeconds: 10
  selector:
    matchLabels: {app.kubernetes.io/name: quern, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: quern, app.kubernetes.io/component: worker}
    spec:
      # On SIGTERM a worker hands over its regions' leads, and finishes its queries for up to five minutes.
      terminationGracePeriodSeconds: 310
      automountServiceAccountToken: false
      # Links would add variables that begin with QUERN_.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: quern
          image: quern
          args: [worker]
          env:
            - {name: QUERN_CONFIG, value: /etc/quern/quern.yaml}
            - {name: QUERN_CERTS, value: /run/quern/certs}
            - {name: QUERN_COORDINATOR, value: "quern-control:32011"}
            - name: QUERN_ADVERTISE
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: QUERN_THREADS
              valueFrom: {resourceFieldRef: {resource: requests.cpu}}
          ports:
            - {name: exchange, containerPort: 32020}
            - {name: datanode, containerPort: 32021}
            - {name: raft, containerPort: 32022}
            - {name: container, containerPort: 32023}
            - {name: views, containerPort: 32024}
            - {name: http, containerPort: 32080}
          # A worker takes 80% of its memory limit, and spills what does not fit.
          resources:
            requests: {cpu: "4", memory: 8Gi}
            limits: {memory: 8Gi}
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTPS}
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 2
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/quern, readOnly: true}
            - {name: certs, mountPath: /run/quern/certs, readOnly: true}
            - {name: tables, mountPath: /data, readOnly: true}
            - {name: state, mountPath: /var/lib/quern}
            - {name: spill, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: quern}}
        - {name: certs, secret: {secretName: quern-certs, defaultMode: 288}} # 0440
        - {name: tables, persistentVolumeClaim: {claimName: quern-tables, readOnly: true}}
        - {name: spill, emptyDir: {}}
  # The replicas of native tables.
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 100Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: quern-worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: quern, app.kubernetes.io/component: worker}
