import asyncio
import logging
from typing import Annotated, Literal

from typer import Argument, Option

from controllers.explain.standing import Standing, standings
from controllers.model.objects import Object
from controllers.runtime.once import reconcile_once
from controllers.runtime.policy import Policy
from swcctl.flags import Flags, with_flags
from swcctl.lookup import Finder, parse_names
from swcctl.render.documents import as_list, print_json, print_yaml
from swcctl.render.listing import print_names, print_standings
from swcctl.render.logs import log_as_tool
from swcctl.session import Session, open_session

log = logging.getLogger(__name__)

EXAMPLES = """
swcctl get
swcctl get relaystatuses -o wide
swcctl get relaystatus/foo -o yaml
"""


@with_flags
def command(
    flags: Flags,
    words: Annotated[
        list[str] | None,
        Argument(metavar="[KIND[/NAME]]", help="Default: every kind that the controllers own."),
    ] = None,
    output: Annotated[
        Literal["table", "wide", "json", "yaml", "name"],
        Option("-o", "--output", help="The form of the list."),
    ] = "table",
) -> None:
    """List objects with the health that their stored status gives. Files are reconciled in memory first."""
    log_as_tool()
    asyncio.run(_get(flags, words or [], output))


async def _get(flags: Flags, words: list[str], output: str) -> None:
    async with open_session(flags, sample=True) as session:
        finder = Finder(session)
        objects = await (finder.many(words) if words else finder.every(session.kinds))
        named = any(name for _, name in parse_names(words))
        rows: list[Standing] | None = None
        if session.engine.environment.from_files:
            rows = await _reconciled(session, objects)
            objects = [row.object for row in rows]
        if output in ("json", "yaml"):
            (print_json if output == "json" else print_yaml)(as_list(objects))
        elif not objects:
            hint = "" if words else await finder.unserved_hint(session.kinds)
            log.info("No objects found in %s%s", session.world.description, hint)
        elif output == "name":
            print_names(objects)
        else:
            rows = rows or await standings(session.engine, objects, in_bulk=not named)
            print_standings(rows, session.engine, wide=output == "wide")


async def _reconciled(session: Session, objects: list[Object]) -> list[Standing]:
    engine = session.engine
    policy = Policy(only=frozenset(obj.key for obj in objects), effects=False)
    engine.prefer_lists(session.kinds)
    reports = (await reconcile_once(engine, policy, session.kinds)).reports
    rest = await standings(engine, [obj for obj in objects if obj.key not in reports], in_bulk=True)
    rows = {row.object.key: row for row in rest}
    rows |= {
        key: Standing(each.after, each.verdict, each.managed_by)
        for key, each in reports.items()
        if each.after
    }
    return [rows[obj.key] for obj in objects if obj.key in rows]
