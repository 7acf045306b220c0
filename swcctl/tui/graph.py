"""An object among its references: above, what refers to it; below, what it refers to."""

from collections.abc import Iterable

from rich.text import Text
from textual import on
from textual.app import ComposeResult

from swcctl.diagnose.graph import Branch, Edge, Graph, Node, references_of
from swcctl.diagnose.root_causes import State
from swcctl.model.keys import Key
from swcctl.render.graph import draw_branch
from swcctl.render.terminal import text
from swcctl.runtime.reads import Topic
from swcctl.tui.live import Live
from swcctl.tui.pane import FollowingPane, Words
from swcctl.tui.rowlist import RowList


class GraphPane(FollowingPane):
    def __init__(self, live: Live) -> None:
        super().__init__(live, "graph")
        self.rows = RowList[Branch](
            self._line,
            lambda branch: (branch.node.key, branch.edge and branch.edge[:3]),
            moved=self._show_selected,
        )
        self._heading, self._preview = Words("line heading"), Words("preview")
        self._referring: list[Edge] | None = None

    def compose(self) -> ComposeResult:
        yield from (self._heading, self.rows, self._preview)

    @property
    def subject(self) -> Key | None:
        return self.rows.selected.node.key if self.rows.selected else self.key

    def enter(self, key: Key | None) -> None:
        self.rows.empty = text(f"Reading {key}…" if key else "Select an object in the overview first.")
        self.rows.show(())
        super().enter(key)

    def tick(self) -> None:
        if self.key and self.live.referrers.count(self.key) != len(self._referring or ()):
            self.redraw_soon()
        searching = "" if self.live.referrers.complete or self._referring else " (still searching)"
        self._heading.say(text(f" ↓ refer to it{searching}   ├─ it refers to   ◀ the way to its root cause"))
        super().tick()

    async def draw(self, key: Key) -> Iterable[Topic]:
        engine = self.live.session.engine
        obj = engine.cache.peek(key)
        graph = await references_of(engine, [obj]) if obj else Graph([key], {key: Node(key, State.ABSENT)})
        self._referring, rows = self.live.referrers.of(key), self.live.health_table.rows
        above = [
            Branch(
                Node(edge.source, verdict=rows[edge.source].verdict if edge.source in rows else None),
                edge,
                (),
            )
            for edge in self._referring
        ]
        first = not self.rows.items
        self.rows.show([*above, *graph.branches()])
        if first:
            self.rows.action_jump(len(above))
        self._show_selected()
        return [*graph.topics, *graph.nodes, *(edge.source for edge in self._referring)]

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
