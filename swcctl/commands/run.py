import asyncio
import logging
from contextlib import suppress
from typing import Annotated, Literal

from typer import Option

from controllers.model.errors import WorldError
from controllers.runtime.journal import Journal
from controllers.runtime.manager import Manager
from controllers.runtime.policy import Policy
from controllers.worlds.files.world import FilesWorld
from swcctl import __version__
from swcctl.flags import Flags, Listen, Prune, TakeOver, with_flags
from swcctl.lookup import Finder
from swcctl.render.logs import log_as_service
from swcctl.session import open_session
from swcctl.stopping import run_until_stopped

log = logging.getLogger(__name__)

EXAMPLES = """
swcctl run
swcctl run -f manifests/
swcctl run --context prod --controller relaystatus --dry-run
"""


@with_flags
def command(
    flags: Flags,
    listen: Listen = None,
    take_over: TakeOver = False,
    prune: Prune = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Log what would be written, and write nothing.")
    ] = False,
    log_format: Annotated[
        Literal["text", "json"], Option(envvar="SWCCTL_LOG_FORMAT", help="The form of the log, on stderr.")
    ] = "text",
    verbose: Annotated[bool, Option("-v", "--verbose", help="Log every pass, not only changes.")] = False,
) -> None:
    """Reconcile until stopped by SIGTERM or Ctrl-C. With -f, follow edits to the files."""
    log_as_service(log_format, verbose=verbose)
    run_until_stopped(_run(flags, listen, take_over=take_over, prune=prune, dry_run=dry_run))


async def _run(flags: Flags, listen: str | None, *, take_over: bool, prune: bool, dry_run: bool) -> None:
    async with open_session(
        flags, watch=True, sample=True, prune=prune, more_settings={"listen": listen}
    ) as session:
        manager = Manager(
            session.engine, Policy(session.scope, dry_run=dry_run, take_over=take_over), session.kinds
        )
        journal = Journal(dry_run=dry_run)
        manager.listeners.append(journal.on_report)
        session.engine.view.subscribe(journal.on_news)
        names = ",".join(loop.controller.name for loop in manager.loops.values())
        log.info(
            "swcctl %s is running on %s",
            __version__,
            session.world.description,
            extra={"fields": {"controllers": names}},
        )
        try:
            await manager.lead()
            with suppress(WorldError):
                if hint := await Finder(session).unserved_hint(session.kinds):
                    log.warning(
                        "some controllers have nothing to do in %s%s", session.world.description, hint
                    )
            if isinstance(session.world, FilesWorld):
                await session.world.follow_edits()
            await asyncio.Event().wait()
        finally:
            await manager.stop()
            log.info("stopped")
