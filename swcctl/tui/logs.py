"""The end of a container's log. For an object that is no Pod, it is the log of the Pod at fault."""

import re
from collections.abc import Iterable
from contextlib import suppress

from rich.cells import chop_cells
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from swcctl.diagnose.containers import at_fault
from swcctl.diagnose.evidence.suspects import read_pod
from swcctl.diagnose.explain import explain
from swcctl.diagnose.graph import references_of
from swcctl.model.errors import WorldError
from swcctl.model.keys import Key
from swcctl.model.objects import Object, Shape, Undecodable
from swcctl.model.pods import POD
from swcctl.model.verdicts import SEVERITY
from swcctl.render.inert import inert
from swcctl.render.terminal import text
from swcctl.runtime.engine import Engine
from swcctl.runtime.reads import Topic
from swcctl.tui.live import Live
from swcctl.tui.pane import Filter, FollowingPane, Words
from swcctl.tui.rowlist import RowList

MOST_LINES = 1000
_LONGEST_LINE = 4000
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"


class _Named(Shape, frozen=True):
    name: str = ""


class _Spec(Shape, frozen=True):
    containers: tuple[_Named, ...] = ()
    init_containers: tuple[_Named, ...] = ()
    ephemeral_containers: tuple[_Named, ...] = ()


class _Pod(Shape, frozen=True):
    spec: _Spec = _Spec()


async def pods_of(engine: Engine, obj: Object) -> list[Key]:
    """The object's Pods: those on the path to a root cause first, then its other linked Pods, worst first."""
    if obj.key.kind == POD:
        return [obj.key]
    roots = (await explain(engine, obj, trust_stored=True)).root_causes
    nodes = (await references_of(engine, [obj])).nodes.values()
    linked = sorted(
        (SEVERITY[node.verdict.health], node.key.order, node.key) for node in nodes if node.verdict
    )
    keys = [*(link.key for root in roots for link in root.chain), *(key for _, _, key in linked)]
    return [key for key in dict.fromkeys(keys) if key.kind == POD and engine.cache.peek(key)]


def containers_of(pod: Object) -> tuple[list[str], str]:
    """The containers' names, and the one to show first: the one at fault, or else kubectl's choice."""
    with suppress(Undecodable):
        spec = pod.read(_Pod).spec
        names = [each.name for each in (*spec.containers, *spec.init_containers, *spec.ephemeral_containers)]
        preferred = (at_fault(read_pod(pod)), pod.meta.annotations.get(_DEFAULT_CONTAINER, ""), *names)
        return names, next((name for name in preferred if name in names), "")
    return [], ""


def as_lines(log: str) -> list[str]:
    """The log's lines, without colour codes, and with other control characters escaped."""
    lines = _COLOUR_CODE.sub("", log).removesuffix("\n").split("\n") if log else []
    return [
        inert(line[:_LONGEST_LINE].removesuffix("\r").expandtabs()) + "…" * (len(line) > _LONGEST_LINE)
        for line in lines
    ]


class Logs(FollowingPane):
    EVERY = 2.0
    BINDINGS = [
        Binding("p", "previous", "Previous"),
        Binding("tab", "next_container", "Container"),
        Binding("n", "next_pod", "Next Pod"),
    ]

    def __init__(self, live: Live) -> None:
        super().__init__(live, "logs")
        self.rows = RowList[str](text, str, opens=False)
        self.filter = self._filter = Filter("words, !not")
        self._title, self._choices = Words("line"), Words("line heading")
        self._pods: list[Key] = []
        """The Pods to choose from. The one being shown is first."""
        self._containers: list[str] = []
        self._container, self._previous = "", False
        self.lines: list[str] = []
        self._why_none = ""
        self._drawn: list[str] = []
        self._layout = ("", 0)

    def compose(self) -> ComposeResult:
        yield from (self.trouble, self._title, self._choices, self._filter, self.rows)

    @property
    def subject(self) -> Key | None:
        return self._pods[0] if self._pods else self.key

    def enter(self, key: Key | None) -> None:
        self._pods, self._containers, self._container = [], [], ""
        self._previous = False
        self._filter.set("")
        self._start_over()
        super().enter(key)

    def pin(self) -> None:
        pass

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        choices = {"next_container": len(self._containers), "next_pod": len(self._pods)}
        return choices.get(action, 2) > 1

    def action_previous(self) -> None:
        self._previous = not self._previous
        self._start_over()

    def action_next_container(self) -> None:
        names = self._containers
        self._container = names[(names.index(self._container) + 1) % len(names)]
        self._start_over()

    def action_next_pod(self) -> None:
        self._pods = [*self._pods[1:], self._pods[0]]
        self._start_over()

    def tick(self) -> None:
        rows = self.rows
        # Lines would slide away under someone who has scrolled up to read them.
        paused = rows.index < len(rows.items) - 1
        layout = (self._filter.value, rows.width)
        if layout != self._layout or (self.lines != self._drawn and not paused):
            self._layout, self._drawn, paused = layout, self.lines, False
            width = max(rows.width, 20)
            shown = filter(self._filter.passes, self.lines)
            rows.pinned = False
            rows.show([part for line in shown for part in chop_cells(line, width) or [""]])
            rows.action_jump(-1)
        rows.empty = text("Nothing matches. Esc clears the filter." if self.lines else self._why_none)
        if not rows.items:
            rows.show(())
        self._show_choices(paused)
        super().tick()

    async def draw(self, key: Key) -> Iterable[Topic]:
        world = self.live.session.world
        pod = await world.get(self._pods[0]) if self._pods else None
        if pod is None:
            async with self.reading(key) as (session, obj):
                self._pods = await pods_of(session.engine, obj) if obj else []
                pod = session.engine.cache.peek(self._pods[0]) if self._pods else None
            self.refresh_bindings()
            if pod is None:
                self._why_none = f"{key} has no Pod, and so no logs." if obj else f"{key} does not exist."
                return ()
        names, preferred = containers_of(pod)
        if names != self._containers or self._container not in names:
            self._containers, self._container = names, preferred
            self.refresh_bindings()
        try:
            log = await world.logs(pod.key, self._container, previous=self._previous, lines=MOST_LINES)
        except WorldError as error:
            if self.lines:
                raise
            self._why_none = str(error)
        else:
            self.lines, self._why_none = as_lines(log), "The log is empty."
        return ()

    def _start_over(self) -> None:
        self.lines, self._why_none, self._drawn = [], "Reading…", []
        self.rows.reset()
        self.trouble.tell(None)
        self.redraw_now()

    def _show_choices(self, paused: bool) -> None:
        pod, others = self.subject, len(self._pods)
        whose = (
            f"  one of {others} Pods of {self.key}" if others > 1 else f"  of {self.key}" * (pod != self.key)
        )
        self._title.say(text(" Logs of ", (pod.in_full if pod else "", "bold"), (whose, "dim")))
        names = (
            text((f" {name} ", "reverse" if name == self._container else "not bold"))
            for name in self._containers
        )
        run = (
            (" before its last restart ", "reverse yellow") if self._previous else (" this run ", "not bold")
        )
        state = ("  paused; G follows the end", "yellow") if paused else ""
        self._choices.say(text(" ", Text().join(names), "  ", run, state) if self._containers else text())
