"""Churn and faults against two replicas on real servers. docs/faults.md has the method."""
