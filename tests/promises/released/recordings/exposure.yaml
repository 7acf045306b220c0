# What `swcctl explain` read. Replay it with -f. Whatever looked like a credential is left out.
apiVersion: swcctl.socialweb.computer/v1alpha1
kind: Recording
metadata:
  name: recording
spec:
  format: 1
  object:
    apiVersion: exposure.socialweb.computer/v1alpha1
    kind: Exposure
    workspace: root:blog
    name: blog
  at: '2026-12-26T21:41:52Z'
  world: cluster
  settings:
    origin: https://apps.example.com
  absent:
  - apiVersion: exposure.socialweb.computer/v1alpha1
    kind: Service
    workspace: root:blog
    name: blog
---
apiVersion: exposure.socialweb.computer/v1alpha1
kind: Exposure
metadata:
  annotations:
    kcp.io/path: root:blog
  creationTimestamp: '2026-12-26T21:41:48Z'
  generation: 1
  managedFields:
  - manager: swcctl/exposurelocal
    time: '2026-12-26T21:41:50Z'
    fieldsV1:
      f:status:
        f:conditions: {}
        f:phase: {}
  name: blog
  resourceVersion: '295'
  uid: dcb4e38f-a45f-43ff-8d75-354ff0e20e55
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
