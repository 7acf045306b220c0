"""The command tree. A command's module is imported only when it runs, so help and completion are quick."""

from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from swcctl import __version__
from swcctl.model.errors import did_you_mean

COMMANDS = {
    "triage": "Say what is wrong in a cluster, and why",
    "explain": "Say why an object is in its state, and what to do",
    "fix": "Mend the cause of an object's trouble",
    "get": "List objects with their health",
    "graph": "Draw what an object refers to, or what depends on it",
    "mcp": "Serve triage and explain to a language model",
    "collect": "Save a cluster or a namespace, to be diagnosed elsewhere",
    "tui": "Open the dashboard",
    "demo": "Open the dashboard on a sample world",
    "run": "Reconcile until stopped",
    "reconcile-once": "Reconcile until nothing changes, report and exit",
    "wait": "Wait until objects are ready",
    "reconcile": "Ask the running controller for a pass",
    "suspend": "Suspend or pause an object",
    "resume": "Undo suspend",
    "doctor": "Check the connection, kinds, permissions and outside services",
    "manifests": "Print what a fresh cluster needs",
    "new": "Start an operator project",
    "completion": "Print a shell's completion script",
}
ABOUT = """Say what is wrong in a Kubernetes cluster and why, and run controllers that explain themselves.

With no -f, no --config and no cluster configured, triage, explain, get, graph, tui and run use a built-in
sample world.
"""
EXAMPLES = """
swcctl triage
swcctl explain deployment/web -n shop
swcctl reconcile-once -f manifests/ --offline
"""
_RARER = {
    "More options for manifests": ("kustomize", "exclude", "overlay"),
    "Options for operators and the built-in controllers": (
        *("load", "controller", "offline"),
        *("relay_source", "relay_refresh", "relay_allow", "origin"),
    ),
    "Options for kcp": ("workspace", "export_workspace"),
}
CONTEXT = {"help_option_names": ["-h", "--help"], "max_content_width": 110}


def _epilog(examples: str) -> str:
    return "\b\nExamples:" + "".join(f"\n  {line}" for line in examples.strip().splitlines())


class _Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        """The everyday options come first."""
        groups: dict[str, list[Any]] = {title: [] for title in ("Arguments", "Options", *_RARER)}
        for each in self.get_params(ctx):
            rarer = (title for title, names in _RARER.items() if each.name in names)
            title = "Arguments" if each.param_type_name == "argument" else next(rarer, "Options")
            groups[title] += filter(None, [each.get_help_record(ctx)])
        for title, records in groups.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)


def load_command(name: str) -> Any:
    module = import_module(f"swcctl.cli.commands.{name.replace('-', '_')}")
    single = typer.Typer(add_completion=False, rich_markup_mode=None)
    single.command(name, cls=_Command, epilog=_epilog(module.EXAMPLES), context_settings=CONTEXT)(
        module.command
    )
    return typer.main.get_command(single)


class _Commands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        """A stub that is enough to list the command. `resolve_command` gives the real one."""
        return TyperCommand(cmd_name, short_help=COMMANDS[cmd_name]) if cmd_name in COMMANDS else None

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name = args[0]
        if name in COMMANDS:
            return name, load_command(name), args[1:]
        if not ctx.resilient_parsing:
            ctx.fail(f"No such command {name!r}{did_you_mean(name, COMMANDS) or '.'}")
        return None, None, args[1:]


app = typer.Typer(
    cls=_Commands,
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings=CONTEXT,
    epilog=_epilog(EXAMPLES),
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"swcctl {__version__}")
        raise typer.Exit


@app.callback(help=ABOUT)
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass
