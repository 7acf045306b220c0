apiVersion: socialweb.computer/v1alpha1
kind: RelayStatus
metadata: {name: firehose}
spec:
  relayRef: {name: main, workspace: "root:west:app"}
---
apiVersion: socialweb.computer/v1alpha1
kind: MarketNetwork
metadata: {name: network}
spec:
  apps: [{name: social}]
---
apiVersion: socialweb.computer/v1alpha1
kind: ChildApplication
metadata: {name: social}
spec: {networkRef: {name: network}, app: social, placement: "root:west"}
---
apiVersion: exposure.socialweb.computer/v1alpha1
kind: Service
metadata: {name: pds}
spec:
  targetRef: {kind: Pds, name: main}
  protocol: http
---
apiVersion: exposure.socialweb.computer/v1alpha1
kind: Exposure
metadata: {name: pds}
spec: {serviceRef: pds, mode: local, path: /xrpc}
---
apiVersion: socialweb.computer/v1alpha1
kind: GuestIdentityGrant
metadata: {name: runner}
spec: {computeVMRef: {name: runner}, entity: guest-runner, api: registry, actx: east}
---
apiVersion: cosmo.cosmo-workspace.github.io/v1alpha1
kind: Template
metadata:
  name: editor
  labels: {cosmo/type: workspace}
---
apiVersion: workspace.cosmo-workspace.github.io/v1alpha1
kind: Workspace
metadata: {name: dev, namespace: default}
spec:
  template: {name: editor}
---
apiVersion: v1
kind: Pod
metadata:
  name: dev-editor-0
  namespace: default
  labels: {cosmo/instance: dev}
spec:
  containers: [{name: editor, image: "editor:4"}]
status:
  phase: Running
  containerStatuses: [{name: editor, ready: true, state: {running: {}}}]
