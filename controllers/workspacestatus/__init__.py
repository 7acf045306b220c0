"""Reports a cosmo Workspace's phase, configuration and URLs."""

from dataclasses import replace

from swcctl.controllers.workspacestatus.reconcile import reconcile as _declared

CONTROLLER = replace(_declared, defines_what_it_reads=True)
