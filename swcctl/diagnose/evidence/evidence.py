"""What a check may ask. Each answer comes at once or raises Pending, and a recording gives it again."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from swcctl.diagnose.evidence import changes, events, family, leftovers, linking, pods
from swcctl.diagnose.evidence.dump_time import newest_time
from swcctl.diagnose.evidence.logs import Log, Logs
from swcctl.diagnose.evidence.reader import Reader
from swcctl.diagnose.evidence.suspects import Container, Suspect, remembered
from swcctl.diagnose.findings import Change
from swcctl.diagnose.links.link import Link, Reference
from swcctl.model.keys import Key
from swcctl.model.objects import Json, Object
from swcctl.runtime.engine import Engine


class Evidence(Reader):
    """The reads that a check may make. `get`, `list`, `lookup`, `knows` and `health` are inherited."""

    def __init__(self, engine: Engine, *, reads_logs: bool = True, in_bulk: bool = False) -> None:
        super().__init__(engine, in_bulk=in_bulk)
        self.logs = Logs(engine.environment.logs if reads_logs else "none")

    def suspect(self, obj: Object) -> Suspect:
        """Wrap another object as a Suspect."""
        return Suspect(obj, self.health(obj))

    def links(self, suspect: Suspect) -> linking.Links:
        return linking.links_of(self, suspect)

    def resolve(self, suspect: Suspect, references: Sequence[Reference]) -> Sequence[Link]:
        """Resolve references that no field of the suspect holds, such as those in a message."""
        return linking.resolve(self, suspect, references).found

    def owners(self, obj: Object) -> Sequence[Object]:
        """The object's chain of owners, nearest first."""
        return family.owners(self, obj)

    def source(self, obj: Object) -> Object:
        """The topmost object that its spec comes from, which may be itself."""
        return [obj, *family.makers(self, obj)][-1]

    def children(self, obj: Object) -> Sequence[Object]:
        return [child for read in family.children(self, obj) for child in read.objects]

    def leftovers(self, obj: Object) -> Collection[Key]:
        """The object's children that are history, such as a Job that failed before the last one passed."""
        return _leftovers(self, obj)

    def pods(self, beside: Key, selector: Json) -> Sequence[Object]:
        """The Pods that a LabelSelector matches in the namespace of `beside`."""
        return pods.selected(self, beside, selector).objects

    def selected(self, suspect: Suspect) -> Sequence[Object]:
        """The Pods that its own selector matches."""
        selection = self.links(suspect).selection
        return pods.listed(self, selection).objects if selection else ()

    def revisions(self, pod: Object) -> family.Revisions:
        return family.revisions(self, pod)

    def events(self, obj: Object) -> Sequence[events.Event]:
        """The object's Events, oldest first."""
        return events.events_of(self, obj)

    def words(self, suspect: Suspect) -> str:
        """The messages of the suspect's status and Warning Events, one to a line. Empty if it is ready."""
        return events.words_of(self, suspect)

    def log(self, container: Container) -> Log | None:
        """The log of the latest run.

        For a healthy container, ask only on a suspicion or if `reads_all_logs`.
        """
        return self.logs.of(self, container, [False])

    def last_log(self, container: Container) -> Log | None:
        """The log of the run that ended last, or else of the other run."""
        has_ended = container.status.state.terminated is not None
        return self.logs.of(self, container, [not has_ended, has_ended])

    @property
    def reads_all_logs(self) -> bool:
        return self.logs.policy == "all"

    def now(self) -> datetime | None:
        """The current time. For files it is when they were dumped, or None if that is unknown."""
        return self.fetched("now", self._now)

    def change(self, obj: Object, field: str, *steps: str | int, suggested: Any = None) -> Change:
        """A Change for a field such as `spec.containers[0].image`.

        Pass a step that may hold dots separately.
        """
        return changes.change_of(self, obj, changes.as_path(field, *steps), suggested)

    def forget(self) -> None:
        super().forget()
        self.logs.read.clear()

    async def _now(self) -> datetime | None:
        world = self.engine.cache.world
        if not self.engine.environment.from_files:
            return self.engine.clock()
        return world.taken_at or await newest_time(world)


@remembered
def _leftovers(evidence: Evidence, obj: Object) -> Collection[Key]:
    return leftovers.leftovers(obj, evidence.children(obj), evidence.health)
