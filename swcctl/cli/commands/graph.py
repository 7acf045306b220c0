import asyncio
import logging
from contextlib import suppress
from typing import Annotated, Literal

from typer import Argument, Option

from swcctl.diagnose.findings import State
from swcctl.diagnose.graph import Graph, dependents_of, references_of
from swcctl.diagnose.links.references import is_built_in, may_have_links
from swcctl.diagnose.listing import Progress, is_judged, list_kinds
from swcctl.model.errors import Forbidden, InputError
from swcctl.model.objects import Object
from swcctl.model.selectors import Scope
from swcctl.render.documents import print_json
from swcctl.render.graph import as_dot, as_json, as_mermaid, draw_tree
from swcctl.render.logs import log_as_tool
from swcctl.render.terminal import show
from swcctl.session.flags import Flags, with_flags
from swcctl.session.lookup import Finder, parse_names
from swcctl.session.session import Session, open_session

log = logging.getLogger(__name__)

EXAMPLES = """
swcctl graph deployment/web -n shop
swcctl graph secret/tls -n shop --reverse
swcctl graph relay/eu-west --reverse
swcctl graph -o dot | dot -Tsvg > references.svg
"""


@with_flags
def command(
    flags: Flags,
    words: Annotated[
        list[str] | None, Argument(metavar="[OBJECT]", help="Default: every object that the controllers own.")
    ] = None,
    reverse: Annotated[bool, Option("--reverse", help="Show what depends on the object.")] = False,
    output: Annotated[
        Literal["tree", "dot", "mermaid", "json"], Option("-o", "--output", help="The form of the graph.")
    ] = "tree",
) -> None:
    """Draw what an object of any kind owns, selects and refers to, with the health of each."""
    log_as_tool()
    graph = asyncio.run(_graph(flags, words or [], reverse))
    if output == "json":
        print_json(as_json(graph))
    elif output == "tree":
        show(draw_tree(graph))
    else:
        print((as_dot if output == "dot" else as_mermaid)(graph))


async def _graph(flags: Flags, words: list[str], reverse: bool) -> Graph:
    async with open_session(flags, sample=True) as session:
        finder = Finder(session)
        try:
            objects = await (finder.many(words) if words else finder.every(session.kinds))
        except InputError:
            if reverse and (graph := await _dependents_of_absent(session, words)).roots:
                return graph
            raise
        if reverse or len(objects) > 1:
            session.engine.prefer_lists(session.kinds)
        namespaces = {obj.key.namespace for obj in objects}
        referrers = await _possible_referrers(session, namespaces) if reverse and words and objects else []
        starts = list({obj.key: obj for obj in (*objects, *referrers)}.values())
        graph = await references_of(session.engine, starts)
        if reverse:
            sources = {edge.source for edge in graph.edges}
            ends = sorted(graph.nodes.keys() - sources, key=lambda key: key.order)
            graph = dependents_of(graph, [obj.key for obj in objects] if words else ends)
        return graph


async def _dependents_of_absent(session: Session, words: list[str]) -> Graph:
    """The graph of what refers to an object that does not exist. It is empty if nothing does."""
    names, namespace = parse_names(words), session.home_namespace or ""
    if len(names) != 1:
        return Graph()
    kinds = await Finder(session).kinds(names[0].kind)
    near = namespace if all(kind.namespaced for kind in kinds) else ""
    whole = await references_of(session.engine, await _possible_referrers(session, {near}))
    absent = (key for key, node in whole.nodes.items() if node.state is State.ABSENT)
    named = (key for key in absent if key.kind in kinds and key.name == names[0].name)
    return dependents_of(whole, [key for key in named if near in ("", key.namespace)])


async def _possible_referrers(session: Session, namespaces: set[str]) -> list[Object]:
    """The objects that may refer into these namespaces. Built-in kinds refer only within their own."""
    engine = session.engine
    kinds = [kind for kind in await Finder(session).served() if is_judged(kind) and may_have_links(kind)]
    near = [kind for kind in kinds if kind.namespaced and is_built_in(kind)]
    home = min(namespaces) if len(namespaces) == 1 else ""
    found = []
    for scope, its_kinds in (
        (Scope(namespace=home or None), near),
        (Scope(), [kind for kind in kinds if kind not in near]),
    ):
        with suppress(Forbidden):
            objects, unread = await list_kinds(engine, scope, its_kinds, Progress(), home)
            found += objects
            if unread:
                log.warning("some dependents may be left out: %d kinds could not be listed", len(unread))
    return sorted(found, key=lambda obj: obj.key.order)
