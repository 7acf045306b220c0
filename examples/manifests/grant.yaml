apiVersion: socialweb.computer/v1alpha1
kind: GuestIdentityGrant
metadata: {name: builder}
spec:
  computeVMRef: {name: builder}
  entity: guest-builder
  api: registry
  actx: team-a
---
apiVersion: swcctl.socialweb.computer/v1alpha1
kind: Observation
metadata: {name: role-is-written}
spec:
  source: openbao
  subject: root/guest-builder-b83122e523762bad
  seen:
    role:
      clientId: api://registry?actx=team-a
      template: '{"computevm": "builder", "api": "registry", "actx": "team-a"}'
    policyRoles: [guest-builder-b83122e523762bad]
