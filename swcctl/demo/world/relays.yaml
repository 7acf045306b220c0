# The *.relay.invalid addresses are replaced with those of simulated relays on loopback.
apiVersion: socialweb.computer/v1alpha1
kind: Relay
metadata: {name: main}
status:
  ready: true
  phase: Running
  endpoints: [{name: http, url: "http://busy.relay.invalid"}]
---
apiVersion: socialweb.computer/v1alpha1
kind: RelayStatus
metadata: {name: main}
spec:
  relayRef: {name: main}
---
# Its relay never started.
apiVersion: socialweb.computer/v1alpha1
kind: RelayStatus
metadata: {name: foo}
spec:
  relayRef: {name: eu-west}
---
apiVersion: socialweb.computer/v1alpha1
kind: Relay
metadata: {name: eu-west}
status:
  ready: false
  phase: Failed
  message: "cannot open /var/lib/relay/events: no space left on device"
---
# A slip of the keyboard.
apiVersion: socialweb.computer/v1alpha1
kind: RelayStatus
metadata: {name: typo}
spec:
  relayRef: {name: mian}
---
# Its relay answers, but not with a 2xx.
apiVersion: socialweb.computer/v1alpha1
kind: RelayStatus
metadata: {name: archive}
spec:
  relayRef: {name: archive}
---
apiVersion: socialweb.computer/v1alpha1
kind: Relay
metadata: {name: archive}
status:
  ready: true
  phase: Running
  endpoint: http://sick.relay.invalid
---
# Nothing listens there.
apiVersion: socialweb.computer/v1alpha1
kind: RelayStatus
metadata: {name: partner}
spec:
  relayRef: http://closed.relay.invalid
