from typing import Annotated, Literal

from typer import Argument, Option

from controllers.registry import all_controllers
from controllers.runtime.schemas import definitions
from swcctl.render.documents import print_yaml
from swcctl.session import chosen_kinds

EXAMPLES = """
swcctl manifests crds | kubectl create -f -
"""

_CRDS_WARNING = """\
# For a cluster that lacks the real CRDs. Use `kubectl create -f -`, which never overwrites:
# applied over a real installation's, these would replace them.
"""


def command(
    what: Annotated[Literal["crds"], Argument(metavar="crds", help="What to print.")],
    controller: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only what this controller needs. Repeatable.")
    ] = None,
) -> None:
    """Print what a fresh cluster needs, for `kubectl create -f -`. Contacts nothing."""
    kinds = chosen_kinds(controller)
    controllers = [each for each in all_controllers() if each.owns in kinds]
    print(_CRDS_WARNING, end="")
    print_yaml(*definitions(controllers).values())
