"""An object among its references: above, its owners and what refers to it; below, what it refers to."""

from collections.abc import Iterable
from itertools import pairwise

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding

from swcctl.diagnose.evidence.evidence import Evidence
from swcctl.diagnose.findings import State
from swcctl.diagnose.graph import Branch, Edge, Graph, Node, references_of
from swcctl.diagnose.links.link import CHILD_FIELD
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.render.graph import draw_branch
from swcctl.render.terminal import text
from swcctl.runtime.engine import Engine
from swcctl.runtime.reads import Topic
from swcctl.tui.live import Live
from swcctl.tui.pane import FollowingPane, Words
from swcctl.tui.rowlist import RowList


class GraphPane(FollowingPane):
    BINDINGS = [
        Binding("d", "app.view('detail')", "Explain"),
        Binding("l", "app.view('logs')", "Logs"),
        Binding("e", "app.view('events')", "Events"),
    ]

    def __init__(self, live: Live) -> None:
        super().__init__(live, "graph")
        self.rows = RowList[Branch](
            self._line,
            lambda branch: (branch.node.key, branch.edge and branch.edge[:3]),
            moved=self._show_selected,
        )
        self._heading, self._preview = Words("line heading"), Words("preview")
        self._referring: list[Edge] = []

    def compose(self) -> ComposeResult:
        yield from (self.trouble, self._heading, self.rows, self._preview)

    @property
    def subject(self) -> Key | None:
        return self.rows.selected.node.key if self.rows.selected else self.key

    def enter(self, key: Key | None) -> None:
        self.rows.empty = text(f"Reading {key}…")
        self.rows.reset()
        self._preview.say(text())
        self._referring = []
        super().enter(key)

    def tick(self) -> None:
        referrers = self.live.controllers and self.live.controllers.referrers
        if self.key and referrers and referrers.count(self.key) != len(self._referring):
            self.redraw_soon()
        searching = " (still searching)" if referrers and not (referrers.complete or self._referring) else ""
        self._heading.say(
            text(f" ↓ own or use it{searching}   ├─ it owns or uses   ◀ the way to its root cause")
        )
        super().tick()

    async def draw(self, key: Key) -> Iterable[Topic]:
        async with self.reading(key) as (session, obj):
            absent = Graph([key], {key: Node(key, State.ABSENT)})
            graph = await references_of(session.engine, [obj]) if obj else absent
            owners = await _owners(session.engine, obj) if obj else []
        owning = {branch.node.key for branch in owners}
        above = [*(each for each in self._reconciled_referrers(key) if each.node.key not in owning), *owners]
        first = not self.rows.items
        self.rows.show([*above, *graph.branches()])
        if first:
            self.rows.action_jump(len(above))
        self._show_selected()
        return [*graph.topics, *graph.nodes, *(edge.source for edge in self._referring)]

    def _reconciled_referrers(self, key: Key) -> list[Branch]:
        if (table := self.live.controllers) is None:
            return []
        self._referring, rows = table.referrers.of(key), table.health_table.rows
        return [
            Branch(
                Node(edge.source, verdict=row.verdict if (row := rows.get(edge.source)) else None), edge, ()
            )
            for edge in self._referring
        ]

    @on(RowList.Chosen)
    def _go(self, event: RowList.Chosen) -> None:
        key = event.item.node.key
        self.post_message(self.Open("detail" if key == self.key else "graph", key))

    def _show_selected(self) -> None:
        if branch := self.rows.selected:
            node = branch.node
            self._preview.say(
                text((node.key.in_full, "bold"), "  ", node.verdict.message if node.verdict else node.state)
            )

    def _line(self, branch: Branch) -> Text:
        if branch.trail or branch.edge is None:
            return draw_branch(branch, reverse=False)
        referrer = draw_branch(branch._replace(edge=None), reverse=False)
        return text(("↓ ", "dim"), referrer, (f"  ({branch.edge.via})", "cyan"))


async def _owners(engine: Engine, obj: Object) -> list[Branch]:
    """The object's owners, from the topmost down."""
    evidence = Evidence(engine)
    owners = await evidence.settled(lambda: evidence.owners(obj))
    verdicts = await evidence.settled(lambda: {each.key: evidence.health(each) for each in owners})
    return [
        Branch(Node(owner.key, verdict=verdicts[owner.key]), Edge(owner.key, child.key, CHILD_FIELD), ())
        for child, owner in pairwise([obj, *owners])
    ][::-1]
