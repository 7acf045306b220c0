"""Things outside the cluster that an object wants, and the record of them in its status.

Each is written to the status before it is first applied, and stays there until it has been deleted. So a
process that dies at any moment forgets nothing, and cleaning up needs neither the spec nor the function.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, Literal

import msgspec

from swcctl.model import concealment
from swcctl.model.annotations import GROUP
from swcctl.model.keys import Key
from swcctl.model.objects import SECRET, Object, Shape
from swcctl.model.verdicts import Health
from swcctl.runtime import reasons
from swcctl.runtime.context import Context as Reads
from swcctl.runtime.pruned_fields import noted_fields
from swcctl.sdk.children import is_controlled_by
from swcctl.sdk.drift import is_within
from swcctl.sdk.fields import Fields, as_json
from swcctl.sdk.hooks import ExternalContext, Outcome
from swcctl.sdk.results import Result, Stop, of_verdict
from swcctl.sdk.steps import facts_of

FINALIZER = f"{GROUP}/external"
RETAIN = f"{GROUP}/retain"
"""The key that marks a record as retained.

It goes in the record's `spec`, which every release's CRD keeps whole.
"""


class External(Fields):
    """Something outside the cluster. Its class and its `name` identify it among its owner's.

    Its fields are kept in the owner's status, so hold the name of a Secret in them, and never a credential.
    Both methods must be safe to run twice. One that raises is tried again, with backoff.
    """

    name: str

    async def apply(self, ctx: ExternalContext) -> Any:
        """Create it, or make it as its fields say. What this returns is kept as JSON, for `ctx.ensure`."""
        raise NotImplementedError

    async def delete(self, ctx: ExternalContext) -> None:
        """Remove it, if it is there. It may never have been created."""
        raise NotImplementedError


class Record(Shape, frozen=True):
    kind: str
    """Its class."""
    name: str
    """Its name."""
    state: Literal["Applying", "Applied", "Deleting"]
    """How far it has come."""
    spec: dict[str, Any] = {}
    """Its fields."""
    result: Any = None
    """What applying it returned."""
    error: str = ""
    """Why the last try failed."""

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"

    @property
    def identity(self) -> tuple[str, str]:
        return self.kind, self.name

    @property
    def work(self) -> str:
        """Identifies what is to be done, whatever has come of it so far."""
        return sha256(msgspec.json.encode((self.state, self.spec), order="sorted")).hexdigest()[:16]


class _Status(Shape, frozen=True):
    external: tuple[Record, ...] = ()


class _Recorded(Shape, frozen=True):
    status: _Status = _Status()


def stored_records(owner: Object) -> dict[tuple[str, str], Record]:
    return {each.identity: each for each in owner.read(_Recorded).status.external}


@dataclass(frozen=True)
class Call:
    """A call of `apply` or `delete` whose success the status has yet to show."""

    subject: str
    work: str
    record: Record = field(compare=False)
    owner: Object = field(compare=False)
    has_succeeded: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class Wanted:
    """The effect of an object that has things outside the cluster."""

    calls: tuple[Call, ...] = ()
    secrets: frozenset[str] = frozenset()
    """Names under which its namespace may have a Secret that they need."""


class Externals:
    """One object's records, during one pass."""

    def __init__(self, reads: Reads[Any], owner: Object, classes: Collection[type[External]]) -> None:
        self._reads, self._owner = reads, owner
        self._stored = stored_records(owner) if classes else {}
        self._stated: set[tuple[str, str]] = set()
        self.records: dict[tuple[str, str], Record] = {}
        self.retained: list[Record] = []
        self._succeeded: list[Record] = []
        """The records whose call has succeeded, as they are still stored."""
        for identity, record in self._stored.items():
            if advanced := self._advanced(record):
                self.records[identity] = advanced
            if advanced is None or advanced.state != record.state:
                self._succeeded.append(record)

    def ensure(self, external: External, secret_values: Collection[str], *, retain: bool) -> Any:
        identity, spec = (type(external).__name__, external.name), as_json(external)
        if concealment.without(spec, secret_values) != spec:
            raise ValueError(f"{identity[0]} holds a Secret's value, which its owner's status would show")
        spec |= {RETAIN: True} if retain else {}
        if identity in self._stated:
            raise ValueError(f"{' '.join(identity)} is stated twice")
        record = self.records.get(identity)
        if (
            record is None
            or not (is_within(spec, record.spec) and is_within(record.spec, spec))
            or record.state == "Deleting"
        ):
            record = self.records[identity] = Record(*identity, "Applying", spec)
        self._stated.add(identity)
        if record.state == "Applied":
            return record.result
        if record.error:
            raise Stop(Result(Health.FAILED, "ApplyFailed", f"cannot apply {record}: {record.error}"))
        if "status.external" in noted_fields(self._owner):
            raise Stop(of_verdict(reasons.crd_outdated(self._owner, str(record))))
        raise Stop(Result(Health.PROGRESSING, "Applying", f"applying {record}"))

    def stated(self) -> list[Record]:
        return [self.records[identity] for identity in self._stated]

    def delete_the_rest(self, *, retain: bool = False) -> None:
        """Delete the things that this pass has not stated. A retained one is only forgotten."""
        for identity, record in list(self.records.items()):
            if identity in self._stated or record.state == "Deleting":
                continue
            if retain or RETAIN in record.spec:
                self.retained.append(self.records.pop(identity))
            else:
                self.records[identity] = Record(*identity, "Deleting", record.spec)

    @property
    def calls(self) -> tuple[str, ...]:
        verbs = {"Applying": "apply", "Deleting": "delete"}
        return tuple(f"{verbs[each.state]} {each}" for each in self.records.values() if each.state in verbs)

    @property
    def has_unrecorded_work(self) -> bool:
        """Whether some work must reach the status before it may begin."""
        return any(each.state != "Applied" and not self._is_stored(each) for each in self.records.values())

    @property
    def wanted(self) -> Wanted | None:
        """The effect for the sink.

        A successful call stays in it until the status shows that, so a failed write does not repeat it.
        """
        if not self._stored:
            return None
        due = [each for each in self.records.values() if each.state != "Applied" and self._is_stored(each)]
        calls = tuple(
            Call(self._subject(each), each.work, each, self._owner, each in self._succeeded)
            for each in due + self._succeeded
        )
        # A hook's own reads tell too, but only in the process that ran it.
        texts = (value for each in self._stored.values() for _, value in facts_of("", each.spec))
        got = (obj for each in self._reads.reads if isinstance(each.topic, Key) for obj in each.objects)
        names = [
            each.key.name
            for each in got
            if (each.key.kind, each.key.namespace) == (SECRET, self._owner.key.namespace)
            and not is_controlled_by(each, self._owner)
        ]
        return Wanted(calls, frozenset([*names, *(text for text in texts if isinstance(text, str))]))

    @property
    def cleanup_errors(self) -> list[str]:
        failed = (each for each in self.records.values() if each.state == "Deleting" and each.error)
        return [f"cannot delete {each}: {each.error}" for each in failed]

    def _is_stored(self, record: Record) -> bool:
        stored = self._stored.get(record.identity)
        return stored is not None and stored.work == record.work

    def _advanced(self, record: Record) -> Record | None:
        """The record, updated with its call's outcome. None once the thing has been deleted."""
        if record.state == "Applied":
            return record
        seen = self._reads.observe(Outcome, self._subject(record))
        if seen is None or seen.work != record.work:
            return record
        if seen.error:
            return msgspec.structs.replace(record, error=seen.error)
        return (
            Record(record.kind, record.name, "Applied", record.spec, seen.result)
            if record.state == "Applying"
            else None
        )

    def _subject(self, record: Record) -> str:
        return f"{record} of {self._owner.meta.uid}"
