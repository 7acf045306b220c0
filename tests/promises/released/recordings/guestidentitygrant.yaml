# What `swcctl explain` read. Replay it with -f. Whatever looked like a credential is left out.
apiVersion: swcctl.socialweb.computer/v1alpha1
kind: Recording
metadata:
  name: recording
spec:
  format: 1
  object:
    apiVersion: socialweb.computer/v1alpha1
    kind: GuestIdentityGrant
    workspace: root
    name: builder
  at: '2026-12-26T21:41:52Z'
  world: cluster
  settings:
    openbao:
    - address: https://127.0.0.1:42115
      workspace: root
      namespace: ''
      key: promised
      algorithm: ES256
      rotation_period: 43200.0
      verification_ttl: 129600.0
      role_ttl: 600.0
      resync: 90.0
      timeout: 30.0
---
apiVersion: socialweb.computer/v1alpha1
kind: GuestIdentityGrant
metadata:
  creationTimestamp: '2026-12-26T21:41:48Z'
  generation: 1
  managedFields:
  - manager: swcctl/guestidentitygrant
    time: '2026-12-26T21:41:51Z'
    fieldsV1:
      f:status:
        f:applied: {}
        f:appliedAt: {}
        f:audience: {}
        f:conditions: {}
        f:observedGeneration: {}
        f:role: {}
  name: builder
  resourceVersion: '303'
  uid: c9366ece-4d48-4c5e-86a4-44d14f83d26d
spec:
  actx: team-a
  api: registry
  claims:
  - name: tier
    value: ci
  computeVMRef:
    name: builder
  entity: guest-builder
status:
  applied: true
  appliedAt: '2026-12-26T21:41:51Z'
  audience: api://registry?actx=team-a
  conditions:
  - lastTransitionTime: '2026-12-26T21:41:51Z'
    message: guest-builder may mint tokens for api://registry?actx=team-a
    observedGeneration: 1
    reason: Applied
    status: 'True'
    type: Applied
  - lastTransitionTime: '2026-12-26T21:41:51Z'
    message: this grant holds role guest-builder-b83122e523762bad
    observedGeneration: 1
    reason: NoConflict
    status: 'False'
    type: RoleConflict
  - lastTransitionTime: '2026-12-26T21:41:51Z'
    message: the server matches the grant
    observedGeneration: 1
    reason: InSync
    status: 'False'
    type: Drifted
  observedGeneration: 1
  role: guest-builder-b83122e523762bad
---
apiVersion: swcctl.socialweb.computer/v1alpha1
kind: Observation
metadata:
  name: seen-1
spec:
  source: openbao
  subject: root/guest-builder-b83122e523762bad
  seen:
    key:
      algorithm: ES256
      rotationPeriod: 43200
      verificationTtl: 129600
      allowedClientIds:
      - '*'
    role:
      key: promised
      clientId: api://registry?actx=team-a
      ttl: 600
      template: '{"actx": "team-a", "api": "registry", "computevm": "builder", "tier": "ci"}'
    policyRoles:
    - guest-builder-b83122e523762bad
