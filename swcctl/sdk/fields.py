"""The typed parts of a resource, from which its CRD is generated."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from typing import Any, dataclass_transform

import msgspec

from swcctl.model.objects import Json, without_nulls
from swcctl.runtime.patterns import for_python
from swcctl.runtime.schemas import RULES

_CHANGEABLE = (list, dict, msgspec.Struct)


def field(*, name: str, default: Any = ...) -> Any:
    """A field whose JSON name is not its own in camelCase, as in `pod_ip: str = sdk.field(name="podIP")`."""
    if not (isinstance(name, str) and name):
        raise TypeError('sdk.field needs the name that the field has in JSON, as in name="podIP"')
    return msgspec.field(name=name) if default is ... else _with_default(default, name)


def _with_default(default: Any, name: str | None = None) -> Any:
    """A field with a default. A mutable default is copied for each object, so it can be written plainly."""
    if isinstance(default, _CHANGEABLE):
        return msgspec.field(name=name, default_factory=partial(deepcopy, default))
    return msgspec.field(name=name, default=default)


def as_written(rules: Sequence[object]) -> tuple[Json, ...]:
    """The class argument `rules`, as a schema has it."""
    extras = (
        [getattr(each, "extra", None) or {} for each in rules] if isinstance(rules, list | tuple) else [{}]
    )
    if not all(RULES in each for each in extras):
        raise TypeError('rules takes a list, as in rules=[sdk.rule("self.min <= self.max")]')
    return tuple(each[RULES][0] for each in extras)


class _KeywordOnly(msgspec.StructMeta):
    def __new__(
        cls,
        name: str,
        bases: tuple[type, ...],
        body: dict[str, Any],
        rules: Sequence[object] = (),
        **options: Any,
    ) -> Any:
        for each, default in body.items():
            if isinstance(default, msgspec.Meta) and each in body.get("__annotations__", ()):
                raise TypeError(
                    f"a rule or a limit goes in the type, as in {each}: Annotated[int, sdk.rule(...)]"
                )
        copied = {
            each: _with_default(default)
            for each, default in body.items()
            if isinstance(default, _CHANGEABLE) and not each.startswith("_")
        }
        inherited = [each for base in bases for each in getattr(base, "__rules__", ())]
        copied["__rules__"] = (*inherited, *as_written(rules))
        return super().__new__(cls, name, bases, body | copied, **{"kw_only": True, **options})


@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
class Fields(msgspec.Struct, metaclass=_KeywordOnly, rename="camel"):
    """The base of a spec, a status, or a part of one.

    Declare each field with its type. One without a default is required, and a docstring under it becomes
    its description. Names are snake_case in Python and camelCase in JSON. A rule on several fields goes in
    the class argument `rules`.
    """


def limits(
    *,
    minimum: float | None = None,
    maximum: float | None = None,
    pattern: str | None = None,
    min_length: int | None = None,
    max_length: int | None = None,
) -> object:
    """Bounds that the API server enforces, as in `Annotated[int, sdk.limits(minimum=0)]`."""
    bounds: dict[str, Any] = {
        "ge": minimum,
        "le": maximum,
        "min_length": min_length,
        "max_length": max_length,
    }
    if pattern is None:
        return msgspec.Meta(**bounds)
    return msgspec.Meta(pattern=for_python(pattern), extra={"pattern": pattern}, **bounds)


def rule(expression: str, /, *, message: str = "") -> object:
    """CEL that the API server enforces, as in `Annotated[str, sdk.rule("self == oldSelf")]`."""
    expression, message = expression.strip(), " ".join(message.split())
    if not expression:
        raise TypeError('sdk.rule needs an expression, such as "self == oldSelf"')
    if not message and len(expression.splitlines()) > 1:
        raise TypeError("a rule of several lines needs a message")
    return msgspec.Meta(extra={RULES: [{"rule": expression} | ({"message": message} if message else {})]})


def as_json(value: object) -> Any:
    """What JSON makes of a value, less every None. Raises TypeError if it cannot hold it."""
    encoded = msgspec.json.encode(value)
    return without_nulls(msgspec.json.decode(encoded)) if b"null" in encoded else msgspec.json.decode(encoded)
