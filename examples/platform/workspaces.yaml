apiVersion: tenancy.kcp.io/v1alpha1
kind: Workspace
metadata: {name: socialweb-provider}
spec:
  location: {selector: {matchLabels: {name: root}}}
---
apiVersion: tenancy.kcp.io/v1alpha1
kind: Workspace
metadata: {name: east}
spec:
  location: {selector: {matchLabels: {name: root}}}
---
apiVersion: tenancy.kcp.io/v1alpha1
kind: Workspace
metadata: {name: west}
spec:
  location: {selector: {matchLabels: {name: beta}}}
