"""Kubernetes Events."""

from controllers.model.kinds import Kind

EVENT = Kind("events.k8s.io", "Event", "events", "v1", namespaced=True)
EVENT_NAMESPACE = "default"
"""Where the Events of cluster-scoped objects are kept."""
CORE_EVENT = Kind("", "Event", "events", "v1", namespaced=True)
"""The same objects under their older name, which is the one that a `view` role may list."""
