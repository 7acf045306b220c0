# What `swcctl explain` read. Replay it with -f. Whatever looked like a credential is left out.
apiVersion: swcctl.socialweb.computer/v1alpha1
kind: Recording
metadata:
  name: recording
spec:
  format: 1
  object:
    apiVersion: socialweb.computer/v1alpha1
    kind: ChildApplication
    workspace: root
    name: shop
  at: '2026-12-26T21:41:52Z'
  world: cluster
---
apiVersion: socialweb.computer/v1alpha1
kind: ChildApplication
metadata:
  annotations:
    swcctl.socialweb.computer/reconcile-handled: 2026-12-26T21:41:51Z/dbfd7f
    swcctl.socialweb.computer/reconcile-requested: 2026-12-26T21:41:51Z/dbfd7f
  creationTimestamp: '2026-12-26T21:41:48Z'
  finalizers:
  - childapplication.socialweb.computer/workspace
  generation: 1
  managedFields:
  - manager: swcctl/childapplication
    time: '2026-12-26T21:41:51Z'
    fieldsV1:
      f:metadata:
        f:finalizers:
          .: {}
          v:"childapplication.socialweb.computer/workspace": {}
  - manager: swcctl/childapplication
    time: '2026-12-26T21:41:51Z'
    fieldsV1:
      f:status:
        f:components: {}
        f:conditions: {}
        f:observedGeneration: {}
        f:workspace: {}
  name: shop
  resourceVersion: '305'
  uid: 49321bae-fbd4-4908-bad6-17fa88fb673e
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
apiVersion: socialweb.computer/v1alpha1
kind: MarketNetwork
metadata:
  creationTimestamp: '2026-12-26T21:41:48Z'
  generation: 1
  name: network
  resourceVersion: '275'
  uid: 5f32b40a-5d3e-42f4-a4d7-8d2d21b9bf0a
spec:
  apps:
  - name: shop
---
apiVersion: tenancy.kcp.io/v1alpha1
kind: Workspace
metadata:
  creationTimestamp: '2026-12-26T21:41:48Z'
  generation: 1
  name: shop
  resourceVersion: '278'
  uid: 47ee7d81-e17b-441c-922c-665cad61492e
status:
  phase: Ready
---
apiVersion: socialweb.computer/v1alpha1
kind: Pds
metadata:
  annotations:
    kcp.io/path: root:shop:app
  creationTimestamp: '2026-12-26T21:41:48Z'
  generation: 1
  managedFields:
  - manager: kubectl
    time: '2026-12-26T21:41:48Z'
    fieldsV1:
      f:status:
        f:phase: {}
        f:ready: {}
  name: accounts
  resourceVersion: '280'
  uid: c8049f3a-889d-4f9c-ad51-22627afe7fce
status:
  phase: Running
  ready: true
