"""A Secret's values, held so that nothing prints them by accident."""

from base64 import b64decode, b64encode
from collections.abc import Mapping
from typing import Any

from swcctl.model.errors import Rejected

REDACTED = "<redacted>"
SECTIONS = ("data", "stringData")
_SHORTEST_HIDDEN = 4


class Sealed:
    """The `data` and `stringData` of a Secret's body. It compares by value, and cannot be encoded."""

    __slots__ = ("sections",)

    def __init__(self, body: Mapping[str, Any]) -> None:
        self.sections = {name: body[name] for name in SECTIONS if name in body}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sealed) and self.sections == other.sections

    def __repr__(self) -> str:
        return REDACTED

    def values(self, secret: str) -> dict[str, bytes]:
        """The values as a server would store them.

        Raises Rejected, naming `secret`, if a server would refuse them.
        """
        values = {}
        for section, entries in self.sections.items():
            if not isinstance(entries, dict | None):
                raise Rejected(f"{secret}: {section} must be a mapping")
            for name, text in (entries or {}).items():
                if not isinstance(text, str):
                    raise Rejected(f"{secret}: {section}.{name} must be text")
                value = _decoded(text) if section == "data" and text != REDACTED else text.encode()
                if value is None:
                    raise Rejected(f"{secret}: data.{name} is not base64; plain text belongs in stringData")
                values[name] = value
        return values


def without_string_data(body: dict[str, Any], secret: str) -> dict[str, Any]:
    """A Secret with every value in `data`. Raises Rejected.

    A server does not track who wrote a value through `stringData`, so an apply could never remove one.
    """
    data = {name: b64encode(value).decode() for name, value in Sealed(body).values(secret).items()}
    rest = {name: value for name, value in body.items() if name not in SECTIONS}
    return rest | {"data": data} if data else rest


def spellings(data: Mapping[str, str]) -> set[str]:
    """How a message might quote these base64 values. Very short ones would match anything."""
    plain = {text: b64decode(text).decode(errors="replace").strip() for text in data.values()}
    return {each for pair in plain.items() if len(pair[1]) >= _SHORTEST_HIDDEN for each in pair}


def _decoded(text: str) -> bytes | None:
    try:
        return b64decode(text.replace("\n", "").replace("\r", ""), validate=True)
    except ValueError:
        return None
