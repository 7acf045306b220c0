# For --overlay: what if the Service were suspended?
apiVersion: exposure.socialweb.computer/v1alpha1
kind: Service
metadata: {name: pds}
spec:
  targetRef: {kind: Pds, name: main}
  protocol: http
  suspend: true
