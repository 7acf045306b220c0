"""The entry point: it runs a command, and turns however that ends into an exit code."""

import sys

from swcctl.cli.exit_codes import Exit
from swcctl.cli.start_up import spare_needless_work
from swcctl.cli.streams import guarded_streams
from swcctl.cli.tree import app
from swcctl.model.errors import InputError, WorldError

_BRIEF = ("explain", "__complete")


def main() -> None:
    spare_needless_work(is_brief=any(word in _BRIEF for word in sys.argv[1:2]))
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
