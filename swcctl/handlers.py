"""Register the ASGI apps that answer for Exposures, and remove them, while swcctl runs.

    from swcctl import handlers

    handlers.register(app, kind="Pds", name="main")
    handlers.main()  # python program.py run -f manifests/

A module that the settings name under `app` can use this too, since `swcctl run` imports it. `register` and
`remove` are safe from any thread, before or after the start, and each reconciles the Exposures that use
that handler. Apps run on swcctl's event loop, so they must not block.
"""

from swcctl.controllers.exposurelocal.handlers import (
    CALLER_KEY,
    DEFAULT_HANDLER,
    REGISTERED,
    App,
    Scope,
    checked_id,
)
from swcctl.controllers.socialweb import Ref
from swcctl.model.keys import ROOT

__all__ = ["caller", "main", "register", "remove"]


def register(
    app: App, *, kind: str, name: str, handler: str = DEFAULT_HANDLER, workspace: str = ROOT
) -> None:
    """Have `app` answer for each Service with this target and handler, from the next request on.

    It replaces an app registered earlier, and hides a handler of the settings file until it is removed.
    Raises ValueError for a malformed name, and TypeError if `app` is not callable.
    """
    if not callable(app):
        raise TypeError(f"app must be an ASGI app, not a {type(app).__name__}")
    REGISTERED.put(checked_id(workspace, kind, name, handler), app)


def remove(*, kind: str, name: str, handler: str = DEFAULT_HANDLER, workspace: str = ROOT) -> bool:
    """Undo `register`, and say whether there was anything to undo. Requests in flight run to their end."""
    return REGISTERED.remove(checked_id(workspace, kind, name, handler))


def caller(scope: Scope) -> Ref:
    """The target of the Service that a request came through: its `group`, `kind`, `name` and `workspace`."""
    target: Ref = scope[CALLER_KEY]
    return target


def main() -> None:
    """Be the `swcctl` command, on `sys.argv`, with this process's handlers. Call it from the main thread."""
    from swcctl.cli.main import main as run_command

    run_command()
