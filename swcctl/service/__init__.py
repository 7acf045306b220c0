"""`swcctl run` as a service, with its probes, and the checks of `swcctl doctor`."""
