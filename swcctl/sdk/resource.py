"""An object of any kind, as a controller's function sees it."""

import inspect
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from types import new_class
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, get_type_hints

import msgspec

from swcctl.diagnose.rules.verdict import verdict_from_status
from swcctl.model import concealment, selectors
from swcctl.model.built_in import BUILT_IN, kind_for
from swcctl.model.conditions import Condition, stored_conditions
from swcctl.model.health_rules import HealthRule
from swcctl.model.keys import Key
from swcctl.model.kinds import VERSION, Kind
from swcctl.model.objects import Json, Meta, Object, Undecodable
from swcctl.model.times import parse_time
from swcctl.model.verdicts import Health, Verdict
from swcctl.sdk.fields import Fields, as_written

_API_VERSION = re.compile(rf"([a-z0-9][a-z0-9.-]*/)?{VERSION}")
_NOT_THERE_YET = Verdict(Health.PROGRESSING, "Applying", "it is about to be applied")


class Resource:
    """The base of every kind. The class's name is the kind's, and `api` is its apiVersion.

        class Website(sdk.Resource, api="example.com/v1"):
            spec: WebsiteSpec
            status: WebsiteStatus

    Without a type of its own, `spec` or `status` is a dict. Changing the reconciled object's `status` is the
    way to write it. Changing anything else has no effect. Other fields stand beside the spec, as in a Secret.
    """

    _kind: ClassVar[Kind]
    _foreign: ClassVar[bool | None]
    _columns: ClassVar[Mapping[str, str]]
    _schema_rules: ClassVar[tuple[Json, ...]]
    _shapes: ClassVar[dict[str, type | None]]
    _top_level: ClassVar[Mapping[str, "_TopLevelField"]] = {}

    def __init_subclass__(
        cls,
        *,
        api: str = "",
        plural: str = "",
        namespaced: bool = True,
        foreign: bool | None = None,
        short_names: Sequence[str] = (),
        columns: Mapping[str, str] | None = None,
        scale: Sequence[str] = (),
        versions: Sequence[str] = (),
        rules: Sequence[object] = (),
    ) -> None:
        """`columns` are what `kubectl get` prints: for each heading, a path such as `spec.image`. `scale` has
        the paths of the replicas wanted, of those present, and perhaps of the Pods' selector. `versions` are
        served beside that of `api`, which is the one stored. `rules` see the whole object.

        A `foreign` kind is someone else's, so its controller prints no CRD and writes no status.
        """
        if not _API_VERSION.fullmatch(api):
            raise TypeError(
                f'{cls.__name__} needs its apiVersion, as in (sdk.Resource, api="example.com/v1")'
            )
        for argument, given in {"short_names": short_names, "scale": scale, "versions": versions}.items():
            if isinstance(given, str | Mapping) or not all(isinstance(each, str) for each in given):
                raise TypeError(f"{argument} takes a list of strings, and not {given!r}")
        kind = kind_for(api, cls.__name__, namespaced)
        if kind not in BUILT_IN:
            kind = replace(
                kind,
                plural=plural or kind.plural,
                short_names=tuple(short_names),
                other_versions=tuple(each for each in dict.fromkeys(versions) if each != kind.version),
                scale=tuple(path.removeprefix(".") for path in scale),
            )
        concealment.spare(kind)
        cls._kind, cls._columns, cls._shapes = kind, dict(columns or {}), {}
        cls._foreign, cls._schema_rules = foreign, as_written(rules)
        for name, annotation in inspect.get_annotations(cls).items():
            if name in ("spec", "status") or name.startswith("_") or "ClassVar" in str(annotation):
                continue
            if name in ("api_version", "kind", "metadata") or hasattr(Resource, name):
                raise TypeError(f"every kind has {name} already, so {cls.__name__} cannot declare it")
            field = _TopLevelField(name, vars(cls).get(name, msgspec.NODEFAULT))
            cls._top_level = {**cls._top_level, name: field}
            setattr(cls, name, field)

    @classmethod
    def labelled(cls, selector: str, /) -> "Selected":
        """For `reads`: only the objects that match a label selector, such as `tier=web`, are seen."""
        if not (selector and selectors.is_valid(selector)):
            raise TypeError(f"{selector!r} is not a label selector; write one such as tier=web")
        return Selected(cls, selector)

    def __init__(self) -> None:
        raise TypeError(f"get a {type(self).__name__} from ctx.own or ctx.get, rather than making one")

    _key: Key
    _object: Object | None
    _is_changing: bool
    """This pass changes its desired state, so its status describes the past."""
    _rules: Sequence[HealthRule]

    @classmethod
    def _of(
        cls, key: Key, obj: Object | None, rules: Sequence[HealthRule] = (), *, changing: bool = False
    ) -> Self:
        self = object.__new__(cls)
        self._key, self._object, self._rules, self._is_changing = key, obj, rules, changing
        return self

    def __repr__(self) -> str:
        return str(self._key)

    @property
    def key(self) -> Key:
        """The object's `core.Key`."""
        return self._key

    @property
    def core(self) -> Object:
        """The `core.Object` beneath. Raises LookupError for a child that is yet to be created."""
        if self._object is None:
            raise LookupError(f"{self._key} does not exist")
        return self._object

    @property
    def name(self) -> str:
        return self._key.name

    @property
    def namespace(self) -> str:
        """The namespace. Empty for a cluster-scoped kind."""
        return self._key.namespace

    @property
    def uid(self) -> str:
        return self._meta.uid

    @property
    def labels(self) -> dict[str, str]:
        return dict(self._meta.labels)

    @property
    def annotations(self) -> dict[str, str]:
        return dict(self._meta.annotations)

    @property
    def generation(self) -> int:
        return self._meta.generation

    @property
    def resource_version(self) -> str:
        """The resourceVersion, which differs after any change, as when a Secret is given a new value."""
        stored = self._object.body()["metadata"] if self._object else {}
        return str(stored.get("resourceVersion") or self._meta.resource_version)

    @property
    def created_at(self) -> datetime | None:
        """The creation time. None for a plain manifest, and for a child that has yet to be created."""
        return parse_time(self._meta.creation_timestamp)

    @property
    def deleting(self) -> bool:
        return bool(self._meta.deletion_timestamp)

    @property
    def exists(self) -> bool:
        """False only for a child that this pass is about to create."""
        return self._object is not None

    @cached_property
    def body(self) -> dict[str, Any]:
        """The whole object, as JSON."""
        return self._object.body() if self._object else {}

    @property
    def health(self) -> Health:
        """The health as `swcctl get` gives it, except that a child which this pass changes
        is `progressing`.
        """
        return self._verdict.health

    @property
    def is_ready(self) -> bool:
        return self.health is Health.READY

    def condition(self, type: str) -> Condition | None:
        return stored_conditions(self._object).get(type) if self._object else None

    if TYPE_CHECKING:
        spec: Any
        status: Any
    else:
        spec = cached_property(lambda self: self._part("spec"))
        status = cached_property(lambda self: self._part("status"))

    @property
    def _meta(self) -> Meta:
        return self._object.meta if self._object else Meta()

    @cached_property
    def _verdict(self) -> Verdict:
        if self._object is None or self._is_changing:
            return _NOT_THERE_YET
        return verdict_from_status(self._object, self._rules)

    @cached_property
    def _top_level_values(self) -> object:
        obj = self._object or Object(self._key, Meta(), b"{}")
        if obj.origin and obj.origin.refusal:
            raise Undecodable(obj.key, obj.origin.refusal)
        shape = self._shapes[""] = self._shapes.get("") or top_level_fields(type(self))
        return obj.read(shape)

    def _part(self, name: str) -> Any:
        """Decode `spec` or `status`.

        An absent one reads as empty: defaults apply, and a required field is an error.
        """
        if name not in self._shapes:
            declared = type_of_part(type(self), name)
            self._shapes[name] = declared and msgspec.defstruct("Part", [(name, declared | None, None)])
        if (shape := self._shapes[name]) is None:
            return self.body.get(name) or {}
        obj = self._object or Object(self._key, Meta(), b"{}")
        found = getattr(obj.read(shape), name)
        if found is None:
            found = getattr(msgspec.structs.replace(obj, raw=b'{"%s":{}}' % name.encode()).read(shape), name)
        return found


class _TopLevelField:
    def __init__(self, name: str, default: object) -> None:
        self.name, self.default = name, default

    def __get__(self, resource: Resource | None, _: type) -> Any:
        return self.default if resource is None else getattr(resource._top_level_values, self.name)


def top_level_fields(resource: type[Resource]) -> type[Fields]:
    """The fields other than `spec` and `status`. Raises NameError if the type of one is not defined."""
    hints, fields = get_type_hints(resource, include_extras=True), resource._top_level
    body = {name: each.default for name, each in fields.items() if each.default is not msgspec.NODEFAULT}
    body |= {"__annotations__": {name: hints[name] for name in fields}}
    return new_class(resource.__name__, (Fields,), exec_body=lambda namespace: namespace.update(body))


class Selected(NamedTuple):
    resource: type[Resource]
    labels: str


def type_of_part(resource: type, name: str) -> type | None:
    """The declared type of `spec` or `status`. Raises NameError if that is not defined."""
    declared: type | None = get_type_hints(resource).get(name)
    return None if declared is Any else declared
