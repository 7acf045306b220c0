import asyncio

from swcctl.render.inert import inert
from swcctl.render.logs import log_as_tool
from swcctl.session.flags import Flags, OneObject, with_flags
from swcctl.session.lookup import Finder
from swcctl.session.session import open_session
from swcctl.session.steering import require_cluster, resume

EXAMPLES = """
swcctl resume exposure/web
"""


@with_flags
def command(flags: Flags, words: OneObject) -> None:
    """Undo `suspend`."""
    log_as_tool()
    require_cluster(flags, "resume")

    async def change() -> str:
        async with open_session(flags) as session:
            return await resume(session, await Finder(session).one(words))

    print(inert(asyncio.run(change())))
