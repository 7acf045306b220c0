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
    workspace: root
    name: web
  at: '2026-12-26T21:41:52Z'
  world: cluster
  settings:
    origin: https://apps.example.com
  failedReads:
  - apiVersion: exposure.socialweb.computer/v1alpha1
    kind: Service
    workspace: root
    name: web
    result: forbidden
    message: 'cannot get services.exposure.socialweb.computer on https://127.0.0.1:34763: services.exposure.socialweb.computer "web" is forbidden: User "alice" cannot get resource "services" in API group "exposure.socialweb.computer" at the cluster scope (HTTP 403)'
---
apiVersion: exposure.socialweb.computer/v1alpha1
kind: Exposure
metadata:
  creationTimestamp: '2026-12-26T21:41:48Z'
  generation: 1
  managedFields:
  - manager: swcctl/exposurelocal
    time: '2026-12-26T21:41:50Z'
    fieldsV1:
      f:status:
        f:address: {}
        f:conditions: {}
        f:endpoint: {}
        f:phase: {}
        f:ready: {}
  name: web
  resourceVersion: '294'
  uid: f7a8b9b0-6b7b-49f4-88ed-bf7c9328c272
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
