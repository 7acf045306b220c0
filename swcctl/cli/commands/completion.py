from typing import Annotated, Literal

from typer import Argument

from swcctl.cli.generate.shells import SCRIPTS
from swcctl.cli.generate.tree import commands

EXAMPLES = """
swcctl completion bash > ~/.local/share/bash-completion/completions/swcctl
swcctl completion zsh > "${fpath[1]}/_swcctl"
swcctl completion fish > ~/.config/fish/completions/swcctl.fish
"""


def command(
    shell: Annotated[Literal["bash", "zsh", "fish"], Argument(metavar="SHELL", help="The shell.")],
) -> None:
    """Print a script that completes commands, flags, kinds, contexts and the names of live objects.

    kubectl's own completion covers `kubectl swc`, with nothing more to install.
    """
    print(SCRIPTS[shell](list(commands())), end="")
