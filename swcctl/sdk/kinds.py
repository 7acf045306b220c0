"""The built-in kinds that operators use most. Any other takes one line, as these do."""

import builtins
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple, get_args, get_type_hints

from swcctl.model.conditions import stored_conditions
from swcctl.model.kinds import Kind
from swcctl.model.objects import Object
from swcctl.model.secrets import SECTIONS
from swcctl.model.verdicts import Advice, Cause, Health, Kubectl
from swcctl.sdk.resource import Resource
from swcctl.sdk.results import Result, Stop
from swcctl.worlds.world import SecretData


class Deployment(Resource, api="apps/v1"): ...


class StatefulSet(Resource, api="apps/v1"): ...


class DaemonSet(Resource, api="apps/v1"): ...


class Job(Resource, api="batch/v1"): ...


class CronJob(Resource, api="batch/v1"): ...


class Ingress(Resource, api="networking.k8s.io/v1"): ...


class Pod(Resource, api="v1"): ...


class Service(Resource, api="v1"): ...


class ServiceAccount(Resource, api="v1"): ...


class PersistentVolumeClaim(Resource, api="v1"): ...


class Namespace(Resource, api="v1"): ...


class ConfigMap(Resource, api="v1"):
    @property
    def data(self) -> dict[str, str]:
        return dict(self.body.get("data") or {})


class SecretValues(NamedTuple):
    fetch: Callable[[], Mapping[str, bytes]]
    reveal: Callable[[bytes], object]


class Secret(Resource, api="v1"):
    """`secret["key"]` gives a value, which swcctl then keeps out of its logs, diffs and recordings.

    A key that is absent ends the pass as `blocked`, until it is there. `dict(secret)` gives them all.
    """

    _values: SecretValues

    @property
    def type(self) -> str:
        """Such as `Opaque` or `kubernetes.io/dockerconfigjson`."""
        return str(self.body.get("type", "Opaque"))

    @property
    def annotations(self) -> dict[str, str]:
        """The annotations, without any in which a tool keeps a copy of the values, as
        `kubectl apply` does.
        """
        metadata = self._object.annotated_body()["metadata"] if self._object else {}
        return dict(metadata.get("annotations") or {})

    @cached_property
    def body(self) -> dict[str, Any]:
        """The whole Secret, as JSON, less its values."""
        if self._object is None:
            return {}
        values = self._values.fetch()
        held = {name: each for name, each in self._object.annotated_body().items() if name not in SECTIONS}
        return {"type": "Opaque", **held, **(values.fields if isinstance(values, SecretData) else {})}

    def __getitem__(self, key: str) -> str:
        return self._as_text(key, self.bytes(key))

    def get(self, key: str, *, public: bool = False) -> str | None:
        """A value as text, or None if the key is absent.

        A `public` one, such as a user's name, is not concealed.
        """
        is_there = self.exists and key in self._values.fetch()
        return self._as_text(key, self.bytes(key, public=public)) if is_there else None

    def bytes(self, key: str, *, public: bool = False) -> builtins.bytes:
        """A value that need not be text. Give it to a child as `data={key: value}`."""
        if self.exists and (value := self._values.fetch().get(key)) is not None:
            if not public:
                self._values.reveal(value)
            return value
        message = f"{self} has no key {key}"
        advice = Advice("See which keys it has", Kubectl(self._key, ("describe", str(self))))
        cause = Cause(self._key, message, (advice,), f"data.{key}")
        raise Stop(Result(Health.BLOCKED, "KeyNotFound", message, (cause,)))

    def _as_text(self, key: str, value: builtins.bytes) -> str:
        try:
            return value.decode()
        except UnicodeDecodeError:
            raise ValueError(f"{key} of {self} is not UTF-8 text; read it with secret.bytes") from None

    def keys(self) -> list[str]:
        return sorted(self._values.fetch()) if self.exists else []

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())


def checked_kind(kind: type[Resource]) -> Kind:
    if not (isinstance(kind, type) and issubclass(kind, Resource)):
        raise TypeError(f"expected a kind, such as sdk.Deployment, and not {kind!r}")
    return kind._kind


def resource_class(kind: Kind) -> type[Resource]:
    """The Resource class for a `core.Kind`, with the types that its shape gives `spec` and `status`."""
    if kind.shape is None:
        raise TypeError(f"{kind.name} needs a shape, from which its CRD is made")
    hints = get_type_hints(kind.shape)
    parts = {
        name: next(iter(get_args(hints[name])), hints[name]) for name in hints.keys() & {"spec", "status"}
    }
    made: type[Resource] = type(
        kind.name, (Resource,), {"__annotations__": parts}, api=kind.api_version, foreign=False
    )
    made._kind = kind
    return made


def has_finished(obj: Object) -> bool:
    """Whether it is a Job or a Pod that has succeeded, and so is no loss if it goes."""
    if obj.key.kind == Job._kind:
        return getattr(stored_conditions(obj).get("Complete"), "holds", False)
    return obj.key.kind == Pod._kind and obj.status().get("phase") == "Succeeded"
