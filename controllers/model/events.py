"""Kubernetes Events."""

from controllers.model.kinds import Kind

EVENT = Kind("events.k8s.io", "Event", "events", "v1", namespaced=True)
EVENT_NAMESPACE = "default"
"""Where the Events of cluster-scoped objects are kept."""
