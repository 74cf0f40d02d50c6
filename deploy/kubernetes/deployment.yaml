# Make the key first:
#   kubectl create secret generic foldstack --from-literal=api-keys="$(openssl rand -hex 24)"
apiVersion: apps/v1
kind: Deployment
metadata:
  name: foldstack
spec:
  # The store is SQLite on one volume, so two pods must never run at once.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: foldstack}
  template:
    metadata:
      labels: {app.kubernetes.io/name: foldstack}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: foldstack
          image: foldstack:0.1.0 # Build the Dockerfile, push it, and name it here.
          ports:
            - {name: http, containerPort: 8000}
          env:
            - name: FOLDSTACK_API_KEYS
              valueFrom:
                secretKeyRef: {name: foldstack, key: api-keys}
            # Loaded models and the running job share the memory below.
            - {name: FOLDSTACK_MODEL_CACHE_MB, value: "1024"}
            - {name: TMPDIR, value: /tmp}
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {cpu: "2", memory: 4Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          # Five minutes, since the kernels are compiled anew on a CPU unlike the builder's.
          startupProbe:
            httpGet: {path: /health/live, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /health/live, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /health/ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - {name: store, mountPath: /models}
            - {name: temporary, mountPath: /tmp}
      volumes:
        - name: store
          persistentVolumeClaim: {claimName: foldstack}
        - name: temporary
          emptyDir: {sizeLimit: 10Gi} # FOLDSTACK_MAX_UPLOADING_MB, and those tables unpacked.
