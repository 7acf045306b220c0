"""The world on a Kubernetes API server, in parts that other API servers can share."""
