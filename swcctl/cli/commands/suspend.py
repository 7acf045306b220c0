import asyncio
from typing import Annotated

from typer import Option

from swcctl.render.inert import inert
from swcctl.render.logs import log_as_tool
from swcctl.session.flags import Flags, OneObject, with_flags
from swcctl.session.lookup import Finder
from swcctl.session.session import open_session
from swcctl.session.steering import require_cluster, suspend

EXAMPLES = """
swcctl suspend exposure/web --reason "moving the database"
"""


@with_flags
def command(
    flags: Flags,
    words: OneObject,
    reason: Annotated[str, Option(metavar="TEXT", help="Why. `explain` shows it.")] = "",
) -> None:
    """Set spec.suspend where the kind has it, and otherwise pause swcctl's controller for the object."""
    log_as_tool()
    require_cluster(flags, "suspend")

    async def change() -> str:
        async with open_session(flags) as session:
            return await suspend(session, await Finder(session).one(words), reason)

    print(inert(asyncio.run(change())))
