"""The dashboard. It draws what `swcctl.diagnose` works out, and holds no reconcile logic."""
