# kubectl create namespace swcctl
# swcctl manifests rbac -n swcctl | kubectl apply -f -
# kubectl apply -f examples/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata: {name: swcctl, namespace: swcctl}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: swcctl}
  template:
    metadata:
      labels: {app.kubernetes.io/name: swcctl}
    spec:
      serviceAccountName: swcctl
      terminationGracePeriodSeconds: 15
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: swcctl
          image: registry.example.com/swcctl:0.1.0 # Yours, built from the Containerfile.
          args:
            - run
            - --leader-elect
            - --log-format=json
            - --metrics-listen=:8081
            - --listen=:8080
            - --origin=https://apps.example.com
          ports:
            - {name: exposures, containerPort: 8080}
            - {name: metrics, containerPort: 8081}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {medium: Memory, sizeLimit: 16Mi}}
