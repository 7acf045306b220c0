# What `swcctl explain` read. Replay it with -f. Whatever looked like a credential is left out.
apiVersion: swcctl.socialweb.computer/v1alpha1
kind: Recording
metadata:
  name: recording
spec:
  format: 1
  object:
    apiVersion: example.com/v1
    kind: Website
    workspace: root
    namespace: default
    name: blog
  at: '2026-12-27T06:40:05Z'
  world: files
---
apiVersion: example.com/v1
kind: Website
metadata:
  name: blog
  namespace: default
  generation: 1
spec:
  image: nginx
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: blog
  namespace: default
  generation: 1
spec:
  selector:
    matchLabels:
      app: old-blog
  template:
    metadata:
      labels:
        app: old-blog
    spec:
      containers:
      - name: web
        image: httpd
