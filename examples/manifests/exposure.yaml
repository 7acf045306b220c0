apiVersion: exposure.socialweb.computer/v1alpha1
kind: Exposure
metadata: {name: pds}
spec: {serviceRef: pds, mode: local, path: /xrpc}
---
apiVersion: exposure.socialweb.computer/v1alpha1
kind: Service
metadata: {name: pds}
spec:
  targetRef: {kind: Pds, name: main}
  protocol: http
---
apiVersion: swcctl.socialweb.computer/v1alpha1
kind: Observation
metadata: {name: pds-has-a-handler}
spec:
  source: handler
  subject: root/Pds/main/http
  seen: {servedBy: a proxy to the PDS}
