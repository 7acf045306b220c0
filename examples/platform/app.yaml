apiVersion: socialweb.computer/v1alpha1
kind: Relay
metadata: {name: main}
