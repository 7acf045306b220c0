"""One object: why it is so, its conditions, its recent changes, and its YAML."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from rich.syntax import Syntax
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal

from swcctl.diagnose.explain import explain
from swcctl.model.annotations import LAST_APPLIED
from swcctl.model.conditions import stored_conditions
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.render.documents import as_yaml
from swcctl.render.explanation import draw_answer, draw_evidence, draw_sections
from swcctl.render.findings import Printed
from swcctl.render.listing import age
from swcctl.render.terminal import badge, text
from swcctl.runtime.reads import Topic
from swcctl.session.command_lines import CommandLines
from swcctl.tui.dialogs import choose
from swcctl.tui.live import Live
from swcctl.tui.pane import FollowingPane, Page, Paragraphs, Words

_MOST_YAML = 50_000


class Detail(FollowingPane):
    BINDINGS = [
        Binding("enter", "go_to_cause", "Go to cause"),
        Binding("l", "app.view('logs')", "Logs"),
        Binding("e", "app.view('events')", "Events"),
        Binding("x", "app.view('graph')", "Graph"),
        Binding("y", "app.yaml", "YAML"),
    ]

    def __init__(self, live: Live) -> None:
        super().__init__(live, "detail")
        self._story, self._yaml = Paragraphs(), Words()
        self._causes: list[Key] = []
        self._steps: list[str] = []

    def compose(self) -> ComposeResult:
        yield self.trouble
        with Horizontal():
            yield Page(self._story, id="story")
            yield Page(self._yaml, id="yaml")

    def commands(self) -> list[str]:
        return self._steps or super().commands()

    def enter(self, key: Key | None) -> None:
        self._show(text(f"Explaining {key}…"))
        self._yaml.say(text())
        self.remove_class("yaml")
        for page in self.query(Page):
            page.scroll_home(animate=False)
        super().enter(key)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "go_to_cause" or bool(self._causes)

    def action_go_to_cause(self) -> None:
        causes = {key.in_full: key for key in self._causes}

        def go(name: str | None) -> None:
            if name:
                self.post_message(self.Open("detail", causes[name]))

        choose(self.app, "Go to", causes, go)

    def toggle_yaml(self) -> None:
        """Switch between the explanation and the YAML, since a narrow screen has room for only one."""
        self.toggle_class("yaml")
        self.query_one("#yaml" if self.has_class("yaml") else "#story").focus()

    async def draw(self, key: Key) -> Iterable[Topic]:
        async with self.reading(key) as (session, obj):
            if obj is None:
                self._show(text((key.in_full, "bold"), " does not exist. Esc goes back."))
                self._yaml.say(text())
                return ()
            self._yaml.say(_as_yaml(obj))
            asked = self._may_ask_sources(obj)
            explanation = await explain(session.engine, obj, trust_stored=not asked)
        command_lines = CommandLines(session)
        stored = draw_sections(
            {"Conditions": self._conditions(obj, explanation.at), "Recent changes": self._changes(key)}
        )
        answer = draw_answer(explanation, command_lines, printed := Printed())
        evidence = draw_evidence(explanation, printed, asked_sources=asked)
        self._show(
            Text("\n").join([answer, *stored, *evidence]),
            (root.key for root in (*explanation.root_causes, *explanation.warnings) if root.key != key),
            (command_lines.step(advice).command for advice in explanation.advice),
        )
        return explanation.topics

    def _show(self, story: Text, causes: Iterable[Key] = (), steps: Iterable[str] = ()) -> None:
        self._story.say(story)
        had_causes, self._causes, self._steps = bool(self._causes), list(causes), list(filter(None, steps))
        if had_causes != bool(self._causes):
            self.refresh_bindings()

    def _may_ask_sources(self, obj: Object) -> bool:
        """Whether to contact the object's outside sources.

        Only those that this process already follows are asked.
        """
        table = self.watching(obj.key)
        row = table.health_table.rows[obj.key] if table else None
        hosted = self.live.service is not None or bool(self.live.session.flags.overlay)
        return hosted and row is not None and not row.managed_by and not obj.paused

    def _conditions(self, obj: Object, now: datetime) -> Iterator[Text]:
        conditions = stored_conditions(obj).values()
        width = max((len(each.type) for each in conditions), default=0)
        for each in conditions:
            since = age(each.last_transition_time, now)
            when = f"  since {each.last_transition_time} ({since})" if since else ""
            stale = (
                f"  of generation {each.observed_generation}"
                if 0 < each.observed_generation < obj.meta.generation
                else ""
            )
            state = (f"{each.type:{width}}  {each.status:5}", "bold" if each.holds else "")
            yield text(state, f"  {each.reason}", (when, "dim"), (stale, "yellow"))

    def _changes(self, key: Key) -> Iterator[Text]:
        for entry in self.live.history.changes_of(key):
            state = badge(entry.health) if entry.health else ""
            yield text((f"{entry.at.astimezone():%H:%M:%S}  ", "dim"), state, "  ", entry.words)


def _as_yaml(obj: Object) -> Text:
    body = obj.body()
    body["metadata"].pop("managedFields", None)
    (body["metadata"].get("annotations") or {}).pop(LAST_APPLIED, None)
    code = as_yaml(body)
    if len(code) > _MOST_YAML:
        code = f"{code[:_MOST_YAML]}\n# The rest is left out here; `swcctl get -o yaml` prints it."
    return Syntax(code, "yaml", theme="ansi_light").highlight(code)
