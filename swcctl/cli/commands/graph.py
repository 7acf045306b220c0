import asyncio
import logging
from typing import Annotated, Literal

from typer import Argument, Option

from swcctl.diagnose.graph import Graph, dependents_of, references_of
from swcctl.model.errors import Forbidden, NotServed
from swcctl.model.kinds import Kind
from swcctl.model.objects import SECRET, Object
from swcctl.model.socialweb import GROUP
from swcctl.render.documents import print_json
from swcctl.render.graph import as_dot, as_json, as_mermaid, draw_tree
from swcctl.render.logs import log_as_tool
from swcctl.render.terminal import show
from swcctl.session.flags import Flags, with_flags
from swcctl.session.lookup import Finder
from swcctl.session.session import Session, open_session
from swcctl.worlds.world import Selection

log = logging.getLogger(__name__)

EXAMPLES = """
swcctl graph childapplication/social
swcctl graph relay/eu-west --reverse
swcctl graph -o dot | dot -Tsvg > references.svg
"""
_WORKLOADS = (
    "deployments.apps",
    "replicasets.apps",
    "statefulsets.apps",
    "daemonsets.apps",
    "jobs.batch",
    "cronjobs.batch",
    "pods",
)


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
    """Draw what an object refers to, from the reconciler's own reads."""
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
        objects = await (finder.many(words) if words else finder.every(session.kinds))
        if reverse or len(objects) > 1:
            session.engine.prefer_lists(session.kinds)
        referrers = await _possible_referrers(session, objects) if reverse and words else []
        starts = list({obj.key: obj for obj in (*objects, *referrers)}.values())
        graph = await references_of(session.engine, starts)
        if reverse:
            sources = {edge.source for edge in graph.edges}
            ends = sorted(graph.nodes.keys() - sources, key=lambda key: key.order)
            graph = dependents_of(graph, [obj.key for obj in objects] if words else ends)
        return graph


async def _possible_referrers(session: Session, targets: list[Object]) -> list[Object]:
    """In manifests, everything. On a cluster, socialweb.computer's kinds and the workloads nearby."""
    cache, served = session.engine.cache, await Finder(session).served()

    def is_searched(kind: Kind) -> bool:
        return kind in session.kinds or kind.group.endswith(GROUP) or (not session.cluster and kind != SECRET)

    selections = [Selection(kind) for kind in served if is_searched(kind)]
    for workspace, namespace in {
        (obj.key.workspace, obj.key.namespace) for obj in targets if obj.key.namespace
    }:
        selections += [
            Selection(kind, workspace, namespace) for kind in served if kind.resource in _WORKLOADS
        ]

    async def objects(selection: Selection) -> list[Object]:
        try:
            return list((await cache.load(selection)).objects)
        except NotServed:
            pass
        except Forbidden as error:
            log.warning("some dependents may be left out: %s", error)
        return []

    found = await asyncio.gather(*map(objects, selections))
    return sorted((obj for each in found for obj in each), key=lambda obj: obj.key.order)
