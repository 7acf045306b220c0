"""The reconcile loops and the engine under them. Internal: the public surface is in `swcctl`."""
