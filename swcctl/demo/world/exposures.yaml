# The sample registers one handler, root/Pds/main/http, which serves this.
apiVersion: exposure.socialweb.computer/v1alpha1
kind: Exposure
metadata: {name: web, creationTimestamp: "2026-01-05T09:00:00Z"}
spec: {serviceRef: web, mode: local, path: /web}
---
apiVersion: exposure.socialweb.computer/v1alpha1
kind: Service
metadata: {name: web}
spec:
  targetRef: {kind: Pds, name: main}
  protocol: http
---
apiVersion: socialweb.computer/v1alpha1
kind: Pds
metadata: {name: main}
status: {ready: true, phase: Running}
---
# It wants the path that web holds.
apiVersion: exposure.socialweb.computer/v1alpha1
kind: Exposure
metadata: {name: web-next, creationTimestamp: "2026-02-11T14:30:00Z"}
spec: {serviceRef: web, mode: local, path: /web}
---
# Its Service was never created.
apiVersion: exposure.socialweb.computer/v1alpha1
kind: Exposure
metadata: {name: blog}
spec: {serviceRef: blog, mode: local, path: /blog}
---
# Nothing is registered for its target.
apiVersion: exposure.socialweb.computer/v1alpha1
kind: Exposure
metadata: {name: firehose}
spec: {serviceRef: firehose, mode: local, path: /xrpc/com.atproto.sync.subscribeRepos}
---
apiVersion: exposure.socialweb.computer/v1alpha1
kind: Service
metadata: {name: firehose}
spec:
  targetRef: {kind: Relay, name: main}
  protocol: ws
---
# It asks for authentication, so it gets no route of its own.
apiVersion: exposure.socialweb.computer/v1alpha1
kind: Exposure
metadata: {name: admin}
spec: {serviceRef: web, mode: local, path: /admin, auth: {required: true}}
---
# Switched off on purpose.
apiVersion: exposure.socialweb.computer/v1alpha1
kind: Exposure
metadata: {name: preview}
spec: {serviceRef: web, mode: local, path: /preview, suspend: true}
