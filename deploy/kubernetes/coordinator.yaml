# Clients are sent here once a worker has joined.
apiVersion: v1
kind: Service
metadata:
  name: quern
spec:
  selector: {app.kubernetes.io/name: quern, app.kubernetes.io/component: coordinator}
  ports:
    - {name: postgres, port: 5432, targetPort: postgres}
    - {name: flight, port: 32010, targetPort: flight}
    - {name: ml, port: 32013, targetPort: ml}
    - {name: http, port: 32080, targetPort: http}
---
# Workers join here, so it must lead to a coordinator that is not yet ready.
apiVersion: v1
kind: Service
metadata:
  name: quern-control
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: quern, app.kubernetes.io/component: coordinator}
  ports:
    - {name: control, port: 32011, targetPort: control}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: quern-coordinator
spec:
  # There is exactly one coordinator.
  replicas: 1
  serviceName: quern-control
  selector:
    matchLabels: {app.kubernetes.io/name: quern, app.kubernetes.io/component: coordinator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: quern, app.kubernetes.io/component: coordinator}
    spec:
      # Longer than drain-timeout in quern.yaml.
      terminationGracePeriodSeconds: 130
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
          args: [coordinator]
          env:
            - {name: QUERN_CONFIG, value: /etc/quern/quern.yaml}
            - {name: QUERN_CERTS, value: /run/quern/certs}
            - {name: QUERN_PASSWORD_FILE, value: /run/quern/password/password}
            - {name: QUERN_HTTP_HOST, value: quern}
            - name: QUERN_ADVERTISE
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: postgres, containerPort: 5432}
            - {name: flight, containerPort: 32010}
            - {name: control, containerPort: 32011}
            - {name: ml, containerPort: 32013}
            - {name: exchange, containerPort: 32020}
            - {name: http, containerPort: 32080}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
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
            - {name: password, mountPath: /run/quern/password, readOnly: true}
            - {name: tables, mountPath: /data, readOnly: true}
            - {name: state, mountPath: /var/lib/quern}
            - {name: spill, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: quern}}
        - {name: certs, secret: {secretName: quern-certs, defaultMode: 288}} # 0440
        - {name: password, secret: {secretName: quern-password, defaultMode: 288}}
        - {name: tables, persistentVolumeClaim: {claimName: quern-tables, readOnly: true}}
        - {name: spill, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
