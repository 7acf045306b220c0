"""Through the context, a controller's function reads other objects and states what it wants."""

import builtins
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial
from typing import Any, TypeVar

from swcctl.diagnose.links.link import CHILD_FIELD
from swcctl.model import concealment
from swcctl.model.errors import Pending, WorldError
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.model.verdicts import Advice, Cause, Health, Kubectl, Verdict
from swcctl.runtime.context import Context as Reads
from swcctl.runtime.controller import Event, Retry
from swcctl.runtime.external import Gauge
from swcctl.runtime.store import by_label
from swcctl.sdk import probes, user_code
from swcctl.sdk.children import NameTaken
from swcctl.sdk.external import External
from swcctl.sdk.kinds import Secret, SecretValues, checked_kind
from swcctl.sdk.once import Action, ActionCall
from swcctl.sdk.resource import Resource
from swcctl.sdk.results import Result, Stop, checked_reason, of_verdict
from swcctl.sdk.statement import Statement

R = TypeVar("R", bound=Resource)
T = TypeVar("T")

_NAME = re.compile(r"[^\s/%]+")
_METRIC = re.compile(
    r"(?!swcctl_|controller_runtime_|workqueue_|rest_client_|process_|__)[a-zA-Z_]\w*", re.ASCII
)
_SOONEST_REQUEUE = 0.1
_FINISHED = Verdict(Health.READY, "Finished", "it finished, and has since been deleted")
OWN_CONDITIONS = ("Ready", "Stalled", "Blocked", "Suspended")


class Context:
    """The context of one pass over one object. A change to anything that is read here causes another pass.

    A namespace defaults to that of the reconciled object.
    """

    def __init__(
        self, reads: Reads[Any], parent: Object, stated: Statement, declared: Collection[type]
    ) -> None:
        """`declared` are the classes in the decorator's `once` and `external`."""
        self._reads, self._parent, self._stated, self._declared = reads, parent, stated, declared
        self._controller, self._children = reads.controller, stated.children

    # Children and patches

    def own(
        self, kind: type[R], name: str, /, *, retain: bool = False, adopt: bool = False, **fields: Any
    ) -> R:
        """State that this child is wanted, with top-level fields such as `spec`, `data` or `metadata`.

        Returns the child as it is now, which is not ready if this pass will create or change it. If an object
        of that name belongs to someone else, it is left alone and the pass ends as `blocked`. With `adopt`,
        one that belongs to nobody is taken over. With `retain`, the child is never deleted.
        """
        key = self._key_of_child(kind, name, fields)
        live = self._answer(partial(self._children.own, key, fields, retain=retain, adopt=adopt))
        return self._wrapped(kind, key, live, changing=key in self._children.changing)

    def once(
        self, kind: type[R], name: str, /, *, retain: bool = False, adopt: bool = False, **fields: Any
    ) -> R:
        """As `own`, but the child is created once, and never changed or created again.

        If it has gone, the pass ends as `blocked`, unless it was a Job or a Pod that had finished.
        """
        self._require_listed(kind, "once")
        key, once_records = self._key_of_child(kind, name, fields), self._stated.once_records
        live = self._answer(partial(self._reads.get, key, via=CHILD_FIELD))
        if live:
            options = {"retain": retain, "adopt": adopt, "is_recorded": once_records.has(key)}
            self._answer(partial(self._children.keep_once, live, **options))
        match once_records.child(key, live):
            case "new":
                self._answer(partial(self._children.make_once, key, fields, retain=retain))
            case "finished":
                gone = self._wrapped(kind, key, None)
                gone._verdict = _FINISHED
                return gone
        return self._wrapped(kind, key, live)

    def children(self, kind: type[R], /) -> builtins.list[R]:
        """The children of that kind that the object has now, by name."""
        self._require_declared(kind, owned=True)
        found = self._answer(partial(self._children.existing, kind._kind))
        return [self._wrapped(kind, obj.key, obj) for obj in found]

    def keep(self, child: Resource, /) -> None:
        """State that a child is still wanted as it is, such as a Job that has run."""
        self._answer(partial(self._children.keep, _existing("keep", child)))

    def drop(self, child: Resource, /) -> None:
        """State that a child is to be deleted, even if it is retained or the pass does not end as ready."""
        self._answer(partial(self._children.drop, _existing("drop", child)))

    def patch(self, target: Resource, /, **fields: Any) -> None:
        """State some fields of an object that is not a child. They are withdrawn once they are not stated."""
        self._answer(partial(self._children.patch, _existing("patch", target), fields))

    # Other objects

    def get(self, kind: type[R], name: str, /, *, namespace: str | None = None, via: str = "") -> R | None:
        """Read an object, or None if it is absent.

        `via` is the field that names it, such as `spec.secretName`, for `explain` to show.
        """
        self._require_declared(kind)
        key = self._key(kind, name, namespace)
        found = self._answer(partial(self._reads.get, key, via=via))
        return self._wrapped(kind, key, found) if found else None

    def require(self, kind: type[R], name: str, /, *, namespace: str | None = None, via: str = "") -> R:
        """As `get`, but if the object is absent the pass ends as `blocked`, until it appears."""
        if found := self.get(kind, name, namespace=namespace, via=via):
            return found
        key = self._key(kind, name, namespace)
        message = f"{key.in_full} does not exist"
        advice = Advice(f"Create {key}, or name one that exists", Kubectl(key, ("get", key.kind.resource)))
        if labels := self._reads.selector_of(key.kind):
            # Only the selected ones are watched, so the two cannot be told apart.
            message = f"{key.in_full} is not among those labelled {labels}, which alone the controller reads"
            listing = Kubectl(key, ("get", key.kind.resource, "--show-labels"))
            advice = Advice(f"Label {key} to match {labels}, or create it if it is absent", listing)
        raise Stop(Result(Health.BLOCKED, "NotFound", message, (Cause(key, message, (advice,)),)))

    def list(
        self, kind: type[R], /, *, labels: Mapping[str, str] | None = None, namespace: str | None = None
    ) -> builtins.list[R]:
        """The objects that have all of `labels`, sorted by name. The namespace `""` means all."""
        self._require_declared(kind)
        own, labels = self._parent.key, dict(labels or {})
        place = (own.namespace if namespace is None else namespace) if kind._kind.namespaced else ""
        where = next(((by_label(name), value) for name, value in labels.items()), None)
        listing = partial(
            self._reads.list, kind._kind, workspace=own.workspace, namespace=place or None, where=where
        )
        return [
            self._wrapped(kind, obj.key, obj)
            for obj in self._answer(listing)
            if labels.items() <= obj.meta.labels.items()
        ]

    # Outside the cluster

    def observe(self, probe: probes.Probe, /, *, every: float | timedelta = 60, public: bool = False) -> Any:
        """What the probe's `read` last returned, as JSON.

        Its parts are concealed, unless it is `public`.
        """
        self._require_listed(type(probe), "external")
        question = probes.Question.of(self._reads, self._parent, probe, _seconds(every), is_public=public)
        stated = self._stated
        return self._answer(
            partial(probes.observe, self._reads, question, stated.asked, stated.secret_values)
        )

    def ensure(self, external: External, /, *, retain: bool = False) -> Any:
        """State that this is wanted outside the cluster, and return what its `apply` returned.

        Until that has succeeded, the pass ends here, as `progressing` or `failed`. With `retain`, it is
        never deleted.
        """
        self._require_listed(type(external), "external")
        return self._stated.externals.ensure(external, self._stated.secret_values, retain=retain)

    def run(
        self, action: Action, /, *, key: str = "", timeout: float | timedelta = 60, repeatable: bool = False
    ) -> Any:
        """State that this is to be run once for each `key`, and return what it returned.

        Until it has succeeded, the pass ends here. If it is cut short by `timeout` or by a restart, the pass
        ends as `blocked`, unless it is `repeatable`.
        """
        self._require_listed(type(action), "external")
        if concealment.conceal(key := str(key), self._stated.secret_values) != key:
            raise ValueError(
                f"the key of {type(action).__name__} holds a Secret's value, and would be stored"
            )
        call = ActionCall(action, _seconds(timeout), frozenset(self._stated.secret_values))
        return self._stated.once_records.run(call, key, repeatable=repeatable)

    # The pass

    @contextmanager
    def independently(self) -> Iterator[None]:
        """Whatever would end the pass ends only this block. It is reported, and the pass deletes nothing."""
        stated, outer = self._stated, self._children.is_independent
        self._children.is_independent = True
        try:
            yield
        except (Stop, Exception) as raised:
            why = raised.why if isinstance(raised, Stop) else raised
            if isinstance(why, Result):
                stated.block_failures.append(why)
            elif isinstance(why, Pending):
                stated.interruption = stated.interruption or why  # The other blocks start their reads too.
            elif isinstance(why, WorldError) and stated.interruption in (None, why):
                stated.interruption, stated.wants_a_retry = None, True
                stated.block_failures.append(Result(Health.BLOCKED, "ReadFailed", str(why)))
            elif stated.interruption is None:
                stated.wants_a_retry = True
                stated.block_failures.append(
                    Result(Health.FAILED, "ReconcileError", user_code.report_error(why))
                )
        finally:
            self._children.is_independent = outer

    @property
    def settings(self) -> Any:
        """An instance of the decorator's `settings`."""
        return self._reads.settings

    @property
    def core(self) -> Reads[Any]:
        """The `core.Context` beneath, for indexes, other workspaces, and reads whose failure you handle."""
        return self._reads

    def now(self) -> datetime:
        """The current time in UTC.

        Use it in place of the system's clock, so that tests and recordings can set it.
        """
        return self._reads.now()

    def requeue_after(self, delay: float | timedelta | Retry, /) -> None:
        """Run again after this many seconds at the latest, even if nothing changes."""
        if isinstance(delay, Retry):
            self._stated.wants_a_retry = True
            return
        seconds = max(_seconds(delay), _SOONEST_REQUEUE)
        self._stated.requeue_after = min(seconds, self._stated.requeue_after or seconds)

    # Reporting

    def condition(self, type: str, holds: bool, reason: str, message: str = "") -> None:
        """Set a condition of your own. One that a finished pass does not set is removed."""
        if self._controller.foreign:
            raise ValueError("the status of someone else's kind is not written; use ctx.event")
        if type in OWN_CONDITIONS:
            raise ValueError(f"the condition {type} is set by what the function returns")
        self._stated.conditions[str(type)] = (bool(holds), checked_reason(reason), str(message))

    def event(self, reason: str, message: str, *, warning: bool = False) -> None:
        """Record an Event, unless the pass before this one stated the same."""
        self._stated.events.append(Event(checked_reason(reason), str(message), warning))

    def gauge(self, name: str, value: float, /, **labels: str) -> None:
        """Set a metric, with the object's `namespace` and `name` as labels. It lasts until the next pass."""
        if odd := next((each for each in (name, *labels) if not _METRIC.fullmatch(each)), None):
            raise ValueError(f"{odd!r} cannot name a metric or a label; write one such as shop_orders")
        key, conceal = self._parent.key, partial(concealment.conceal, values=self._stated.secret_values)
        labels = {label: conceal(str(text)) for label, text in sorted(labels.items())}
        labels |= {"namespace": key.namespace, "name": key.name}
        gauge = Gauge(name, f"Set by the {self._controller.name} controller.", labels, float(value))
        self._stated.gauges[name, *labels.items()] = gauge

    def _answer(self, read: Callable[[], T]) -> T:
        try:
            return read()
        except NameTaken as taken:
            raise Stop(of_verdict(taken.verdict)) from None
        except (Pending, WorldError) as error:
            self._stated.interruption = self._stated.interruption or error
            raise Stop(error) from None

    def _require_declared(self, kind: type[Resource], *, owned: bool = False) -> None:
        """Raise unless the kind is declared, since the watches and the RBAC follow from the declarations."""
        declared = self._controller.owns if owned else [each.kind for each in self._controller.all_watches]
        if checked_kind(kind) not in declared:
            raise LookupError(
                f"add {kind.__name__} to {'owns' if owned else 'reads'}=[...] in @sdk.controller"
            )

    def _require_listed(self, cls: type, where: str) -> None:
        if cls not in self._declared:
            raise LookupError(f"add {getattr(cls, '__name__', cls)} to {where}=[...] in @sdk.controller")

    def _key(self, kind: type[Resource], name: str, namespace: str | None) -> Key:
        own = self._parent.key
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise ValueError(f"{name!r} is not a name for a {kind.__name__}")
        place = (namespace or own.namespace) if kind._kind.namespaced else ""
        if kind._kind.namespaced and not place:
            raise ValueError(f"give the namespace of {kind.__name__} {name}, since {own} has none")
        return Key(kind._kind, name, own.workspace, place)

    def _key_of_child(self, kind: type[Resource], name: str, fields: Mapping[str, Any]) -> Key:
        self._require_declared(kind, owned=True)
        metadata = fields.get("metadata")
        place = (
            metadata.get("namespace") if isinstance(metadata, dict) else getattr(metadata, "namespace", None)
        )
        return self._key(kind, name, place)

    def _wrapped(self, kind: type[R], key: Key, obj: Object | None, *, changing: bool = False) -> R:
        resource = kind._of(key, obj, self._reads.environment.health_rules, changing=changing)
        if obj and isinstance(resource, Secret):
            values = partial(self._answer, partial(self._reads.secret_values, obj))
            resource._values = SecretValues(values, self._reveal)
        return resource

    def _reveal(self, found: bytes) -> None:
        self._stated.secret_values |= concealment.reveal(found, self._parent)


def _seconds(delay: float | timedelta) -> float:
    return delay.total_seconds() if isinstance(delay, timedelta) else float(delay)


def _existing(method: str, resource: Resource) -> Object:
    if not (isinstance(resource, Resource) and resource._object):
        what = "an object" if method == "patch" else "a child"
        raise TypeError(f"{method} takes {what} that exists, and not {resource!r}")
    return resource._object
