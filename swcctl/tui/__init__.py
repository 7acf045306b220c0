"""The dashboard. It draws what `controllers.explain` works out, and holds no reconcile logic."""
