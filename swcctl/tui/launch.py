"""From a session to the dashboard on this terminal."""

import asyncio
import logging
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from swcctl.service import Service
from swcctl.session import Session
from swcctl.tui.app import Dashboard
from swcctl.tui.live import Live


@asynccontextmanager
async def dashboard(
    session: Session, *, run: bool = False, readonly: bool = False, take_over: bool = False, notice: str = ""
) -> AsyncIterator[Dashboard]:
    """The app, not yet running, with all that feeds it. Raises whatever ended its controllers."""
    # Manifests have no other controller. Under an overlay, each row is worked out with none.
    hosted = (run or not session.cluster) and not session.flags.overlay
    policy = session.policy(take_over=take_over, effects=not readonly)
    live = Live(session, Service(session, policy) if hosted else None, readonly=readonly)
    handlers, logging.root.handlers = logging.root.handlers, [live.history]
    try:
        async with live.running():
            yield Dashboard(live, notice)
    finally:
        logging.root.handlers = handlers
    if live.failure:
        raise live.failure


async def show(app: Dashboard) -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, app.exit)
    await app.run_async()
    if app.return_code:
        sys.exit(app.return_code)
