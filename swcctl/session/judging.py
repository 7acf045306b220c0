"""A triage of a session's world. The command, its watch, the dashboard and the MCP server share it."""

from collections.abc import Sequence

from swcctl.diagnose.listing import Progress
from swcctl.diagnose.triage import Triage, triage
from swcctl.diagnose.unread_files import unread_files
from swcctl.model.ignores import IgnoreSettings
from swcctl.model.kinds import Kind
from swcctl.model.times import utc_now
from swcctl.session.lookup import Finder
from swcctl.session.nothing import refuse_empty_inputs, refuse_empty_triage
from swcctl.session.session import Session

SHORTEST_REST, _REST = 3.0, 10


async def judged(session: Session, kinds: Sequence[Kind] = (), progress: Progress | None = None) -> Triage:
    """Triage the given kinds, or else all of them."""
    home = session.cluster.client.credentials.namespace if session.cluster else None
    ignores = session.settings.read(IgnoreSettings).on(utc_now().date())
    found = await triage(session.engine, session.scope, kinds or None, progress, home, ignores)
    found.unread += unread_files(session.world)
    return found


async def kinds_named(session: Session, names: Sequence[str]) -> list[Kind]:
    finder = Finder(session)
    kinds = list(dict.fromkeys([kind for name in names for kind in await finder.kinds(name)]))
    return kinds or (list(session.kinds) if session.flags.controller else [])


async def judged_if_any(
    session: Session, names: Sequence[str], progress: Progress | None = None, *, is_gate: bool = False
) -> Triage:
    """Like `judged`, but raises InputError if there is nothing to judge."""
    refuse_empty_inputs(session)
    kinds = await kinds_named(session, names)
    result = await judged(session, kinds, progress)
    await refuse_empty_triage(session, result, kinds, is_gate=is_gate)
    return result


def rest_after(took: float) -> float:
    """Seconds until the next triage. Each lists every kind, so a large cluster is asked less often."""
    return max(SHORTEST_REST, _REST * took)
