"""What running unattended takes: a Lease, Events, metrics, readiness and least privilege."""
