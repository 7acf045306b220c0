# One ready object of each of the five kinds, and some that are not. Tests replace relay.invalid.
apiVersion: socialweb.computer/v1alpha1
kind: Relay
metadata: {name: main}
status: {ready: true, phase: Running, endpoint: "http://relay.invalid"}
---
apiVersion: socialweb.computer/v1alpha1
kind: RelayStatus
metadata: {name: main, labels: {team: shop}}
spec: {relayRef: {name: main}}
---
apiVersion: socialweb.computer/v1alpha1
kind: RelayStatus
metadata: {name: typo}
spec: {relayRef: {name: mian}}
---
apiVersion: socialweb.computer/v1alpha1
kind: MarketNetwork
metadata: {name: network}
spec: {apps: [{name: shop}]}
---
apiVersion: socialweb.computer/v1alpha1
kind: ChildApplication
metadata: {name: shop}
spec: {networkRef: {name: network}, app: shop}
---
apiVersion: tenancy.kcp.io/v1alpha1
kind: Workspace
metadata: {name: shop}
status: {phase: Ready}
---
apiVersion: socialweb.computer/v1alpha1
kind: Pds
metadata: {name: accounts, annotations: {kcp.io/path: "root:shop:app"}}
status: {ready: true, phase: Running}
---
apiVersion: exposure.socialweb.computer/v1alpha1
kind: Service
metadata: {name: web}
spec: {targetRef: {kind: Pds, name: main}, protocol: http}
---
apiVersion: exposure.socialweb.computer/v1alpha1
kind: Exposure
metadata: {name: web}
spec: {serviceRef: web, mode: local, path: /web}
---
apiVersion: exposure.socialweb.computer/v1alpha1
kind: Exposure
metadata: {name: blog, annotations: {kcp.io/path: "root:blog"}}
spec: {serviceRef: blog, mode: local, path: /blog}
---
apiVersion: socialweb.computer/v1alpha1
kind: GuestIdentityGrant
metadata: {name: builder}
spec:
  computeVMRef: {name: builder}
  entity: guest-builder
  api: registry
  actx: team-a
  claims: [{name: tier, value: ci}]
---
apiVersion: socialweb.computer/v1alpha1
kind: GuestIdentityGrant
metadata: {name: renamed}
spec: {computeVMRef: {name: indexer}, entity: guest-crawler, api: search, actx: team-a}
---
apiVersion: cosmo.cosmo-workspace.github.io/v1alpha1
kind: Template
metadata:
  name: editor
  labels: {cosmo/type: workspace}
  annotations:
    cosmo/ws-service: editor
    cosmo/ws-service-main-port: http
    cosmo/ws-urlbase: "https://{{NETRULE_GROUP}}-{{INSTANCE}}.example.com"
---
apiVersion: workspace.cosmo-workspace.github.io/v1alpha1
kind: Workspace
metadata: {name: dev, namespace: default}
spec:
  template: {name: editor}
  network: [{portName: http, portNumber: 8080, httpPath: /, public: false}]
---
apiVersion: cosmo.cosmo-workspace.github.io/v1alpha1
kind: Instance
metadata: {name: dev, namespace: default}
---
apiVersion: v1
kind: Service
metadata: {name: dev-editor, namespace: default, labels: {cosmo/instance: dev}}
spec: {ports: [{name: http, port: 8080}]}
---
apiVersion: v1
kind: Pod
metadata: {name: dev-editor-0, namespace: default, labels: {cosmo/instance: dev}}
spec: {containers: [{name: editor, image: editor}]}
status:
  phase: Running
  containerStatuses:
    - {name: editor, ready: true, state: {running: {}}, image: editor, imageID: "", restartCount: 0}
