# What `swcctl explain` read. Replay it with -f. Whatever looked like a credential is left out.
apiVersion: swcctl.socialweb.computer/v1alpha1
kind: Recording
metadata:
  name: recording
spec:
  format: 1
  object:
    apiVersion: workspace.cosmo-workspace.github.io/v1alpha1
    kind: Workspace
    workspace: root
    namespace: default
    name: dev
  at: '2026-12-26T21:41:52Z'
  world: cluster
---
apiVersion: workspace.cosmo-workspace.github.io/v1alpha1
kind: Workspace
metadata:
  creationTimestamp: '2026-12-26T21:41:48Z'
  generation: 1
  managedFields:
  - manager: swcctl/workspacestatus
    time: '2026-12-26T21:41:50Z'
    fieldsV1:
      f:status:
        f:config: {}
        f:phase: {}
        f:urls: {}
  name: dev
  namespace: default
  resourceVersion: '299'
  uid: 2a2d6e4d-cc9b-47ab-a6f1-2c21ee04a8f0
spec:
  network:
  - httpPath: /
    portName: http
    portNumber: 8080
    public: false
  template:
    name: editor
status:
  config:
    mainServicePortName: http
    serviceName: editor
    urlbase: https://{{NETRULE_GROUP}}-{{INSTANCE}}.example.com
  phase: Running
  urls:
    http: https://http-dev.example.com/
---
apiVersion: cosmo.cosmo-workspace.github.io/v1alpha1
kind: Template
metadata:
  annotations:
    cosmo/ws-service: editor
    cosmo/ws-service-main-port: http
    cosmo/ws-urlbase: https://{{NETRULE_GROUP}}-{{INSTANCE}}.example.com
  creationTimestamp: '2026-12-26T21:41:48Z'
  generation: 1
  labels:
    cosmo/type: workspace
  name: editor
  resourceVersion: '286'
  uid: 31912360-4e6a-4aff-9398-1f97479d49e8
---
apiVersion: v1
kind: Service
metadata:
  name: dev-editor
  namespace: default
  uid: f908185e-392b-4b3e-b9c2-5f149682186b
  resourceVersion: '290'
  creationTimestamp: '2026-12-26T21:41:48Z'
  labels:
    cosmo/instance: dev
spec:
  ports:
  - name: http
    protocol: TCP
    port: 8080
    targetPort: 8080
  clusterIP: 10.0.140.207
  clusterIPs:
  - 10.0.140.207
  type: ClusterIP
  sessionAffinity: None
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  internalTrafficPolicy: Cluster
status:
  loadBalancer: {}
---
apiVersion: cosmo.cosmo-workspace.github.io/v1alpha1
kind: Instance
metadata:
  creationTimestamp: '2026-12-26T21:41:48Z'
  generation: 1
  name: dev
  namespace: default
  resourceVersion: '288'
  uid: 1533a0f4-fc2b-445c-8684-5342b037026b
---
apiVersion: v1
kind: Pod
metadata:
  name: dev-editor-0
  namespace: default
  uid: 82c3b8c0-a4c2-40a8-a1fc-9e8ba005c300
  resourceVersion: '292'
  generation: 1
  creationTimestamp: '2026-12-26T21:41:48Z'
  labels:
    cosmo/instance: dev
  managedFields:
  - manager: kubectl
    time: '2026-12-26T21:41:48Z'
    fieldsV1:
      f:status:
        f:containerStatuses: {}
        f:phase: {}
spec:
  containers:
  - name: editor
    image: editor
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    imagePullPolicy: Always
  restartPolicy: Always
  terminationGracePeriodSeconds: 30
  dnsPolicy: ClusterFirst
  securityContext: {}
  schedulerName: default-scheduler
  tolerations:
  - key: <redacted>
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  - key: <redacted>
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  priority: 0
  enableServiceLinks: true
  preemptionPolicy: PreemptLowerPriority
status:
  phase: Running
  containerStatuses:
  - name: editor
    state:
      running:
        startedAt: null
    lastState: {}
    ready: true
    restartCount: 0
    image: editor
    imageID: ''
  qosClass: BestEffort
