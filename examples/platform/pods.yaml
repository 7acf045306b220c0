# kcp runs no Pods, but with this it stores them, status and all.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pods.core}
spec:
  group: ""
  scope: Namespaced
  names: {kind: Pod, plural: pods}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
