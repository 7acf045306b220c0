import asyncio
from typing import Annotated, Literal

import typer
from typer import Option

from controllers.model.checks import Check
from swcctl.exits import Exit
from swcctl.flags import Flags, LeaseName, with_flags
from swcctl.render.checks import print_checks
from swcctl.render.documents import print_json
from swcctl.render.logs import log_as_tool
from swcctl.session import open_session

EXAMPLES = """
swcctl doctor
swcctl doctor --config swcctl.toml --leader-elect
"""


@with_flags
def command(
    flags: Flags,
    leader_elect: Annotated[bool, Option("--leader-elect", help="Check what a Lease needs, too.")] = False,
    lease_name: LeaseName = None,
    output: Annotated[
        Literal["text", "json"], Option("-o", "--output", help="The form of the report.")
    ] = "text",
) -> None:
    """Check all that `run` needs with the same flags: connection, kinds, permissions and outside services."""
    log_as_tool()
    settings = {"leader_elect": leader_elect or None, "lease_name": lease_name}

    async def examine() -> list[Check]:
        from swcctl.rounds import make_rounds

        async with open_session(flags, more_settings=settings) as session:
            return await make_rounds(session)

    checks = asyncio.run(examine())
    if output == "json":
        print_json({"checks": [check._asdict() for check in checks]})
    else:
        print_checks(checks)
    if any(check.state == "failed" for check in checks):
        raise typer.Exit(Exit.UNHEALTHY)
