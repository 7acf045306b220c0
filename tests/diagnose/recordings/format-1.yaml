# A recording of format 1. Every later release must replay it, so it is never edited.
apiVersion: swcctl.socialweb.computer/v1alpha1
kind: Recording
metadata: {name: recording}
spec:
  format: 1
  object: {apiVersion: socialweb.computer/v1alpha1, kind: RelayStatus, workspace: "root:team", name: main}
  at: "2026-12-25T20:19:17Z"
  world: cluster
  settings: {relay_source: stream}
  failedReads:
    - {apiVersion: socialweb.computer/v1alpha1, kind: Plc, workspace: root, name: x, result: forbidden, message: "no"}
  absent:
    - {apiVersion: v1, kind: Secret, workspace: root, namespace: default, name: x}
---
apiVersion: socialweb.computer/v1alpha1
kind: RelayStatus
metadata:
  name: main
  generation: 3
  annotations: {kcp.io/path: "root:team"}
spec:
  relayRef: http://relay.invalid
---
apiVersion: swcctl.socialweb.computer/v1alpha1
kind: Observation
metadata: {name: seen-1}
spec:
  source: relay
  subject: http://relay.invalid
  seen: {cursor: 4005, events: 3, lastEventAt: "2026-12-25T20:19:16Z", sampled: true}
