"""Commands that controllers give as next steps. The flags of the world in use are added later."""

from swcctl.model.keys import ROOT, Key
from swcctl.model.kinds import Kind
from swcctl.model.verdicts import Run


def list_objects(kind: Kind, workspace: str) -> Run:
    """Shows the names from which a blank or broken reference could choose."""
    return Run(("swcctl", "get", kind.resource, *_in(workspace)))


def show_dependents(key: Key) -> Run:
    return Run(("swcctl", "graph", str(key), "--reverse", *_in(key.workspace)))


def reconcile_once(key: Key) -> Run:
    return Run(("swcctl", "reconcile-once", str(key), *_in(key.workspace)))


def _in(workspace: str) -> tuple[str, ...]:
    return () if workspace == ROOT else ("--workspace", workspace)
