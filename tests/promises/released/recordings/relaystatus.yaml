# What `swcctl explain` read. Replay it with -f. Whatever looked like a credential is left out.
apiVersion: swcctl.socialweb.computer/v1alpha1
kind: Recording
metadata:
  name: recording
spec:
  format: 1
  object:
    apiVersion: socialweb.computer/v1alpha1
    kind: RelayStatus
    workspace: root
    name: main
  at: '2026-12-26T21:41:52Z'
  world: cluster
  settings:
    relay_source: health
---
apiVersion: socialweb.computer/v1alpha1
kind: RelayStatus
metadata:
  creationTimestamp: '2026-12-26T21:41:48Z'
  generation: 1
  labels:
    team: shop
  managedFields:
  - manager: swcctl/relaystatus
    time: '2026-12-26T21:41:51Z'
    fieldsV1:
      f:status:
        f:conditions: {}
        f:observedGeneration: {}
        f:phase: {}
  name: main
  resourceVersion: '302'
  uid: d594c0dd-7b0a-4ba7-9e2d-f39742c3d460
spec:
  relayRef:
    name: main
status:
  conditions:
  - lastTransitionTime: '2026-12-26T21:41:51Z'
    message: http://127.0.0.1:40975 is healthy
    observedGeneration: 1
    reason: Observed
    status: 'True'
    type: Ready
  observedGeneration: 1
  phase: Running
---
apiVersion: socialweb.computer/v1alpha1
kind: Relay
metadata:
  creationTimestamp: '2026-12-26T21:41:48Z'
  generation: 1
  name: main
  resourceVersion: '272'
  uid: 5c654314-2d35-4fd9-a5c4-17a1abc21d65
status:
  endpoint: http://127.0.0.1:40975
  phase: Running
  ready: true
---
apiVersion: swcctl.socialweb.computer/v1alpha1
kind: Observation
metadata:
  name: seen-1
spec:
  source: relay
  subject: http://127.0.0.1:40975
  seen:
    sampled: true
