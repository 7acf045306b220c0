apiVersion: socialweb.computer/v1alpha1
kind: RelayStatus
metadata: {name: main}
spec:
  relayRef: https://relay.example.com
---
apiVersion: swcctl.socialweb.computer/v1alpha1
kind: Observation
metadata: {name: relay-is-up}
spec:
  source: relay
  subject: https://relay.example.com
  seen: {reply: 200, cursor: 4005}
