import asyncio
from typing import Annotated, Literal

import typer
from typer import Option

from swcctl.cli.exit_codes import Exit
from swcctl.model.verdicts import Check
from swcctl.render.doctor import print_checks
from swcctl.render.documents import print_json
from swcctl.render.logs import log_as_tool
from swcctl.session.flags import Flags, LeaseName, Listen, Prune, Shard, TakeOver, with_flags
from swcctl.session.session import open_session

EXAMPLES = """
swcctl doctor
swcctl doctor --config swcctl.toml --leader-elect
"""


@with_flags
def command(
    flags: Flags,
    leader_elect: Annotated[bool, Option("--leader-elect", help="Check what a Lease needs, too.")] = False,
    lease_name: LeaseName = None,
    shard: Shard = None,
    listen: Listen = None,
    metrics_listen: Annotated[
        str | None, Option(metavar="HOST:PORT", help="As for run. It is parsed, and not listened on.")
    ] = None,
    take_over: TakeOver = False,
    prune: Prune = False,
    # So that a command line of `run` can be checked as it stands. They change nothing that is checked.
    dry_run: Annotated[bool, Option("--dry-run", hidden=True)] = False,
    log_format: Annotated[Literal["text", "json"], Option(hidden=True)] = "text",
    verbose: Annotated[bool, Option("-v", "--verbose", hidden=True)] = False,
    output: Annotated[
        Literal["text", "json"], Option("-o", "--output", help="The form of the report.")
    ] = "text",
) -> None:
    """Check all that `run` needs with the same flags: connection, kinds, permissions and outside services."""
    log_as_tool()
    settings = {
        "listen": listen,
        "metrics_listen": metrics_listen,
        "leader_elect": leader_elect or None,
        "lease_name": lease_name,
    }

    async def examine() -> list[Check]:
        from swcctl.service.doctor import run_checks

        async with open_session(flags, prune=prune, shards=shard, more_settings=settings) as session:
            return await run_checks(session, take_over=take_over)

    checks = asyncio.run(examine())
    if output == "json":
        print_json({"checks": [check._asdict() for check in checks]})
    else:
        print_checks(checks)
    if any(check.state == "failed" for check in checks):
        raise typer.Exit(Exit.UNHEALTHY)
