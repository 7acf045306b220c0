# The sample world has no OpenBao server, so a valid grant stays Pending.
apiVersion: socialweb.computer/v1alpha1
kind: GuestIdentityGrant
metadata: {name: builder-registry}
spec:
  computeVMRef: {name: builder}
  entity: guest-builder
  api: registry
  actx: team-a
  claims: [{name: tier, value: ci}]
---
# A copy that asks for the same role, with other claims.
apiVersion: socialweb.computer/v1alpha1
kind: GuestIdentityGrant
metadata: {name: builder-release}
spec:
  computeVMRef: {name: builder}
  entity: guest-builder
  api: registry
  actx: team-a
  claims: [{name: tier, value: release}]
---
# Its VM was renamed, and its entity was not.
apiVersion: socialweb.computer/v1alpha1
kind: GuestIdentityGrant
metadata: {name: indexer-search}
spec:
  computeVMRef: {name: indexer}
  entity: guest-crawler
  api: search
  actx: team-a
