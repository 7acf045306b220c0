apiVersion: tenancy.kcp.io/v1alpha1
kind: Workspace
metadata: {name: app}
spec:
  location: {selector: {matchLabels: {name: beta}}}
---
apiVersion: socialweb.computer/v1alpha1
kind: GuestIdentityGrant
metadata: {name: builder}
spec: {computeVMRef: {name: builder}, entity: guest-builder, api: registry, actx: west}
