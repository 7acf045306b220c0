apiVersion: cosmo.cosmo-workspace.github.io/v1alpha1
kind: Template
metadata:
  name: editor
  labels: {cosmo/type: workspace}
  annotations:
    cosmo/ws-service: editor
    cosmo/ws-service-main-port: http
    cosmo/ws-urlbase: "https://{{NETRULE_GROUP}}-{{INSTANCE}}-{{USERID}}.example.com"
---
apiVersion: workspace.cosmo-workspace.github.io/v1alpha1
kind: Workspace
metadata: {name: dev, namespace: cosmo-user-demo}
spec:
  template: {name: editor}
  network: [{portName: http, portNumber: 8080, httpPath: /, public: false}]
---
apiVersion: cosmo.cosmo-workspace.github.io/v1alpha1
kind: Instance
metadata: {name: dev, namespace: cosmo-user-demo}
---
apiVersion: v1
kind: Service
metadata:
  name: dev-editor
  namespace: cosmo-user-demo
  labels: {cosmo/instance: dev}
spec:
  ports: [{name: http, port: 8080}]
---
apiVersion: v1
kind: Pod
metadata:
  name: dev-editor-0
  namespace: cosmo-user-demo
  labels: {cosmo/instance: dev}
spec:
  containers: [{name: editor, image: "editor:4"}]
status:
  phase: Running
  containerStatuses: [{name: editor, ready: true, state: {running: {}}}]
---
# Its image cannot be pulled.
apiVersion: workspace.cosmo-workspace.github.io/v1alpha1
kind: Workspace
metadata: {name: nightly, namespace: cosmo-user-demo}
spec:
  template: {name: editor}
---
apiVersion: cosmo.cosmo-workspace.github.io/v1alpha1
kind: Instance
metadata: {name: nightly, namespace: cosmo-user-demo}
---
apiVersion: v1
kind: Pod
metadata:
  name: nightly-editor-0
  namespace: cosmo-user-demo
  labels: {cosmo/instance: nightly}
spec:
  containers: [{name: editor, image: "editor:nightly"}]
status:
  phase: Pending
  containerStatuses:
    - name: editor
      ready: false
      state:
        waiting: {reason: ImagePullBackOff, message: "editor:nightly was not found"}
