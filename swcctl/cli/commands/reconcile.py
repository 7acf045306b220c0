import asyncio

from swcctl.cli.stopping import within
from swcctl.diagnose.health import health_of_each
from swcctl.render.listing import print_health
from swcctl.render.logs import log_as_tool
from swcctl.session.flags import Flags, OneObject, Timeout, seconds, with_flags
from swcctl.session.lookup import Finder
from swcctl.session.session import open_session
from swcctl.session.steering import request_reconcile, require_cluster

EXAMPLES = """
swcctl reconcile relaystatus/foo
"""


@with_flags
def command(flags: Flags, words: OneObject, timeout: Timeout = "30s") -> None:
    """Ask the running controller for a pass now, and wait until it says that it has made one."""
    log_as_tool()
    require_cluster(flags, "reconcile")
    limit = seconds("--timeout", timeout)

    async def ask() -> None:
        async with open_session(flags) as session:
            obj = await Finder(session).one(words)
            late = f"no answer for {obj.key} in {timeout}; is `swcctl run` running, and does it select it?"
            async with within(limit, late):
                obj = await request_reconcile(session, obj)
            print_health(
                await health_of_each(session.engine, [obj], in_bulk=False), session.engine, wide=False
            )

    asyncio.run(ask())
