apiVersion: socialweb.computer/v1alpha1
kind: RelayStatus
metadata:
  labels:
    team: shop
  managedFields:
  - manager: kubectl
    operation: Apply
  - manager: swcctl/relaystatus
    operation: Update
    subresource: status
  name: main
spec:
  relayRef:
    name: main
status:
  conditions:
  - lastTransitionTime: '2026-12-26T21:41:51Z'
    message: http://relay.invalid is healthy
    observedGeneration: 1
    reason: Observed
    status: 'True'
    type: Ready
  observedGeneration: 1
  phase: Running
---
apiVersion: socialweb.computer/v1alpha1
kind: RelayStatus
metadata:
  annotations:
    swcctl.socialweb.computer/paused: on purpose
  managedFields:
  - manager: kubectl
    operation: Apply
  - manager: swcctl/relaystatus
    operation: Update
    subresource: status
  - manager: swcctl-cli
    operation: Update
  name: typo
spec:
  relayRef:
    name: mian
status:
  conditions:
  - lastTransitionTime: '2026-12-26T21:41:50Z'
    message: relay/mian does not exist
    observedGeneration: 1
    reason: SourceError
    status: 'False'
    type: Ready
  observedGeneration: 1
---
apiVersion: socialweb.computer/v1alpha1
kind: ChildApplication
metadata:
  annotations:
    swcctl.socialweb.computer/reconcile-handled: 2026-12-26T21:41:51Z/dbfd7f
    swcctl.socialweb.computer/reconcile-requested: 2026-12-26T21:41:51Z/dbfd7f
  finalizers:
  - childapplication.socialweb.computer/workspace
  managedFields:
  - manager: kubectl
    operation: Apply
  - manager: swcctl-cli
    operation: Update
  - manager: swcctl/childapplication
    operation: Update
  - manager: swcctl/childapplication
    operation: Update
    subresource: status
  name: shop
spec:
  app: shop
  networkRef:
    name: network
status:
  components:
  - kind: Pds
    name: accounts
    ready: true
  conditions:
  - lastTransitionTime: '2026-12-26T21:41:50Z'
    message: every component of shop is ready (1)
    observedGeneration: 1
    reason: Ready
    status: 'False'
    type: Failed
  - lastTransitionTime: '2026-12-26T21:41:50Z'
    message: every component of shop is ready (1)
    observedGeneration: 1
    reason: Ready
    status: 'False'
    type: Orphaned
  - lastTransitionTime: '2026-12-26T21:41:50Z'
    message: every component of shop is ready (1)
    observedGeneration: 1
    reason: Ready
    status: 'False'
    type: Progressing
  - lastTransitionTime: '2026-12-26T21:41:50Z'
    message: every component of shop is ready (1)
    observedGeneration: 1
    reason: Ready
    status: 'True'
    type: Ready
  observedGeneration: 1
  workspace: root:shop
---
apiVersion: exposure.socialweb.computer/v1alpha1
kind: Exposure
metadata:
  managedFields:
  - manager: kubectl
    operation: Apply
  - manager: swcctl/exposurelocal
    operation: Update
    subresource: status
  name: web
spec:
  mode: local
  path: /web
  serviceRef: web
status:
  address: https://apps.example.com/web
  conditions:
  - lastTransitionTime: '2026-12-26T21:41:50Z'
    message: https://apps.example.com/web is served by the handler root/Pds/main/http
    observedGeneration: 1
    reason: Ready
    status: 'True'
    type: Ready
  endpoint: https://apps.example.com/web
  phase: Ready
  ready: true
---
apiVersion: exposure.socialweb.computer/v1alpha1
kind: Exposure
metadata:
  annotations:
    kcp.io/path: root:blog
  managedFields:
  - manager: kubectl
    operation: Apply
  - manager: swcctl/exposurelocal
    operation: Update
    subresource: status
  name: blog
spec:
  mode: local
  path: /blog
  serviceRef: blog
status:
  conditions:
  - lastTransitionTime: '2026-12-26T21:41:50Z'
    message: service/blog in workspace root:blog does not exist
    observedGeneration: 1
    reason: ServiceMissing
    status: 'False'
    type: Ready
  phase: Pending
---
apiVersion: socialweb.computer/v1alpha1
kind: GuestIdentityGrant
metadata:
  managedFields:
  - manager: kubectl
    operation: Apply
  - manager: swcctl/guestidentitygrant
    operation: Update
    subresource: status
  name: builder
spec:
  actx: team-a
  api: registry
  claims:
  - name: tier
    value: ci
  computeVMRef:
    name: builder
  entity: guest-builder
status:
  applied: true
  appliedAt: '2026-12-26T21:41:51Z'
  audience: api://registry?actx=team-a
  conditions:
  - lastTransitionTime: '2026-12-26T21:41:51Z'
    message: guest-builder may mint tokens for api://registry?actx=team-a
    observedGeneration: 1
    reason: Applied
    status: 'True'
    type: Applied
  - lastTransitionTime: '2026-12-26T21:41:51Z'
    message: this grant holds role guest-builder-b83122e523762bad
    observedGeneration: 1
    reason: NoConflict
    status: 'False'
    type: RoleConflict
  - lastTransitionTime: '2026-12-26T21:41:51Z'
    message: the server matches the grant
    observedGeneration: 1
    reason: InSync
    status: 'False'
    type: Drifted
  observedGeneration: 1
  role: guest-builder-b83122e523762bad
---
apiVersion: socialweb.computer/v1alpha1
kind: GuestIdentityGrant
metadata:
  managedFields:
  - manager: kubectl
    operation: Apply
  - manager: swcctl/guestidentitygrant
    operation: Update
    subresource: status
  name: renamed
spec:
  actx: team-a
  api: search
  computeVMRef:
    name: indexer
  entity: guest-crawler
status:
  applied: false
  conditions:
  - lastTransitionTime: '2026-12-26T21:41:50Z'
    message: spec.entity is 'guest-crawler', but the entity of VM indexer is guest-indexer
    observedGeneration: 1
    reason: InvalidGrant
    status: 'False'
    type: Applied
  - lastTransitionTime: '2026-12-26T21:41:50Z'
    message: an invalid grant has no role
    observedGeneration: 1
    reason: NotEvaluated
    status: 'False'
    type: RoleConflict
  - lastTransitionTime: '2026-12-26T21:41:50Z'
    message: the server was not compared with the grant
    observedGeneration: 1
    reason: NotObserved
    status: 'False'
    type: Drifted
  lastError: spec.entity is 'guest-crawler', but the entity of VM indexer is guest-indexer
  observedGeneration: 1
---
apiVersion: workspace.cosmo-workspace.github.io/v1alpha1
kind: Workspace
metadata:
  managedFields:
  - manager: kubectl
    operation: Apply
  - manager: swcctl/workspacestatus
    operation: Update
    subresource: status
  name: dev
  namespace: default
spec:
  network:
  - httpPath: /
    portName: http
    portNumber: 8080
    public: false
  template:
    name: editor
status:
  config:
    mainServicePortName: http
    serviceName: editor
    urlbase: https://{{NETRULE_GROUP}}-{{INSTANCE}}.example.com
  phase: Running
  urls:
    http: https://http-dev.example.com/
