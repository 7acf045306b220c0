"""The typed parts of a resource, from which its CRD is generated."""

from copy import deepcopy
from functools import partial
from typing import Any, dataclass_transform

import msgspec

from swcctl.model.objects import without_nulls


class _KeywordOnly(msgspec.StructMeta):
    def __new__(cls, name: str, bases: tuple[type, ...], body: dict[str, Any], **options: Any) -> Any:
        # Each object gets a copy of a default that could be changed, so that one can be written plainly.
        copied = {
            field: msgspec.field(default_factory=partial(deepcopy, default))
            for field, default in body.items()
            if isinstance(default, list | dict | msgspec.Struct) and not field.startswith("_")
        }
        return super().__new__(cls, name, bases, body | copied, **{"kw_only": True, **options})


@dataclass_transform(kw_only_default=True)
class Fields(msgspec.Struct, metaclass=_KeywordOnly, rename="camel"):
    """The base of a spec, a status, or a part of one.

    Declare each field with its type. One without a default is required, and a docstring under it becomes
    its description. Names are snake_case in Python and camelCase in JSON.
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
    return msgspec.Meta(pattern=pattern, **bounds)


def as_json(value: object) -> Any:
    """What JSON makes of a value, less every None. Raises TypeError if it cannot hold it."""
    encoded = msgspec.json.encode(value)
    return without_nulls(msgspec.json.decode(encoded)) if b"null" in encoded else msgspec.json.decode(encoded)
