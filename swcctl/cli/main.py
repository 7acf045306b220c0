"""The entry point: it runs a command, and turns however that ends into an exit code."""

import atexit
import gc
import sys

from swcctl.cli.exit_codes import Exit
from swcctl.cli.streams import guarded_streams
from swcctl.cli.tree import app
from swcctl.model.errors import InputError, WorldError


def _spare_needless_work() -> None:
    # Nearly all that imports and caches allocate is kept, so frequent searches for cycles find none.
    gc.set_threshold(20_000, 20, 20)
    atexit.register(gc.freeze)
    # httpx imports a command line of its own, with click, rich and pygments, unless that import fails.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]


def main() -> None:
    _spare_needless_work()
    with guarded_streams() as stdout:
        code = _run()
        stdout.flush()
        if stdout.error and code in (Exit.DONE, Exit.UNHEALTHY):
            if isinstance(stdout.error, BrokenPipeError):
                code = Exit.BROKEN_PIPE
            else:
                print(f"error: cannot write to standard output: {stdout.error.strerror}", file=sys.stderr)
                code = Exit.USAGE
    sys.exit(code)


def _run() -> int | str:
    """The exit code."""
    if sys.argv[1:2] == ["__complete"]:
        from swcctl.cli.completion import complete

        complete(sys.argv[2:])
        return Exit.DONE
    try:
        app(prog_name="kubectl swc" if sys.argv[0].endswith("kubectl-swc") else "swcctl")
    except SystemExit as ending:
        return ending.code or Exit.DONE
    except (InputError, WorldError) as error:
        from swcctl.render.inert import inert

        print(f"error: {inert(str(error))}", file=sys.stderr)
        for line in getattr(error, "traceback", "").splitlines():  # Of a user's file that cannot be imported.
            print(inert(line), file=sys.stderr)
        return Exit.USAGE if isinstance(error, InputError) else Exit.CLUSTER
    return Exit.DONE
