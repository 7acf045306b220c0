apiVersion: socialweb.computer/v1alpha1
kind: MarketNetwork
metadata: {name: network}
spec:
  apps: [{name: market}, {name: social}, {name: staging, stopped: true}]
status:
  phase: Running
  apps:
    - {name: market, workspace: "root:market", instance: market}
    - {name: social, workspace: "root:social", message: 1 of 2 components is ready}
---
apiVersion: socialweb.computer/v1alpha1
kind: ChildApplication
metadata: {name: market}
spec:
  networkRef: {name: network}
  app: market
---
apiVersion: tenancy.kcp.io/v1alpha1
kind: Workspace
metadata: {name: market}
status: {phase: Ready}
---
apiVersion: socialweb.computer/v1alpha1
kind: HostProcess
metadata:
  name: core-market-dev
  annotations: {kcp.io/path: "root:dev:market"}
spec: {unit: socialweb-core-market-dev.service}
status: {phase: Running}
---
apiVersion: socialweb.computer/v1alpha1
kind: Bidder
metadata:
  name: bidder
  annotations: {kcp.io/path: "root:market:app"}
status: {ready: true, phase: Running}
---
# One of its components has failed, two workspaces down.
apiVersion: socialweb.computer/v1alpha1
kind: ChildApplication
metadata: {name: social}
spec:
  networkRef: {name: network}
  app: social
---
apiVersion: tenancy.kcp.io/v1alpha1
kind: Workspace
metadata: {name: social}
status: {phase: Ready}
---
apiVersion: socialweb.computer/v1alpha1
kind: Pds
metadata:
  name: accounts
  annotations: {kcp.io/path: "root:social:app"}
status: {ready: true, phase: Running}
---
apiVersion: socialweb.computer/v1alpha1
kind: Plc
metadata:
  name: directory
  annotations: {kcp.io/path: "root:social:app"}
status: {ready: false, phase: Failed, message: "database migration 14 failed: disk is read-only"}
---
# The network has stopped it.
apiVersion: socialweb.computer/v1alpha1
kind: ChildApplication
metadata: {name: staging}
spec:
  networkRef: {name: network}
  app: staging
