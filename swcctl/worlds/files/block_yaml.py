"""A quick reading of YAML in the block style that kubectl prints, many times faster than libyaml's.

In that style, indentation alone says where each entry of a mapping and each item of a list ends. So the text
is cut there, and a part that was met before is not read again, as most of a cluster's parts were. Only the
plainest scalars are read here. Any other part goes to the Loader, with its indentation, so it means the same.
"""

import re
from functools import cache, lru_cache
from typing import Any

import yaml

from swcctl.worlds.files import yaml_dialect, yaml_scalars
from swcctl.worlds.files.yaml_dialect import Loader

_ENTRY = re.compile(r"( *+)(?:- |([\w./][!-~]{0,900}):(?![^ \n]))", re.ASCII)
_QUOTED = re.compile(r""""[ !#-\[\]-~]*"|'[ -&(-~]*'""")
_PLAIN = re.compile(r"(?:[\w./]|-+\w)[ -~]*(?<![ :])", re.ASCII)
_RISKY = frozenset(yaml_scalars.FIRST_LETTERS)
_MOST_REMEMBERED = 5_000
_LONGEST_REMEMBERED = 6_000


class NotBlockStyle(Exception):
    """The text is not in kubectl's block style. It may still be valid YAML."""


class BlockReader:
    """Reads block-style YAML. Its results share their parts, so they must not be changed."""

    def __init__(self) -> None:
        self._remembered = lru_cache(_MOST_REMEMBERED)(self._part)

    def read(self, data: bytes) -> Any:
        """The value of one document that is a mapping or a list. Raises NotBlockStyle."""
        try:
            text = data.decode().removesuffix("\n")
            if len(text) <= yaml_dialect.MAX_NODES and (first := _ENTRY.match(text)):
                return self._block(text, first)
        except (yaml.YAMLError, ValueError) as error:
            raise NotBlockStyle from error
        raise NotBlockStyle

    def forget(self) -> None:
        self._remembered.cache_clear()

    def _block(self, text: str, first: re.Match[str]) -> Any:
        is_list = first[2] is None
        read: list[Any] = []
        for part in _cuts(first.end(1), is_list).split(text):
            read += self._remembered(part) if len(part) <= _LONGEST_REMEMBERED else self._part(part)
        if is_list:
            return read
        if len(mapping := dict(read)) != len(read):
            raise NotBlockStyle
        return mapping

    def _part(self, text: str) -> tuple[Any, ...]:
        """Items of a list, or a mapping's keys with their values. Usually there is one."""
        if not (head := _ENTRY.match(text)):
            return _by_loader(text, dict)
        column, key, rest = head.end(1), head[2], text[head.end() :]
        if key is None:
            inner = " " * (column + 2) + rest
            if child := _ENTRY.match(inner):
                return (self._block(inner, child),)
            return _by_loader(text, list) if (value := _scalar(rest)) is _OTHER else (value,)
        if not (key[0] in _RISKY and yaml_scalars.MAY_NOT_BE_TEXT.match(key)):
            if rest[:1] == " ":
                if (value := _scalar(rest[1:])) is not _OTHER:
                    return ((key, value),)
            # A list may stand in its key's own column.
            elif (child := _ENTRY.match(inner := rest[1:])) and child.end(1) + (not child[2]) > column:
                return ((key, self._block(inner, child)),)
        return _by_loader(text, dict)


@cache
def _cuts(column: int, is_list: bool) -> re.Pattern[str]:
    if _depth_at(column) >= yaml_dialect.MAX_DEPTH:
        raise NotBlockStyle
    start = "- " if is_list else r"""[\w./"'?]"""
    return re.compile(rf"\n(?={' ' * column}{start})", re.ASCII)


_OTHER = object()


def _scalar(text: str) -> Any:
    if _PLAIN.fullmatch(text) and ": " not in text and " #" not in text:
        if text[0] in _RISKY and yaml_scalars.MAY_NOT_BE_TEXT.match(text):
            return yaml_scalars.as_value(yaml_scalars.untagged(text))
        return text
    if text == "{}":
        return {}
    return text[1:-1] if _QUOTED.fullmatch(text) else _OTHER


def _depth_at(column: int) -> int:
    """The greatest possible depth at a column. Each column can add a mapping and a list."""
    return 2 * column + 4


def _by_loader(text: str, shape: type) -> tuple[Any, ...]:
    depth = _depth_at(len(text) - len(text.lstrip(" ")))
    values = [value for _, value in Loader(f"{text}\n".encode(), aliases=False, depth=depth).documents()]
    if len(values) != 1 or type(values[0]) is not shape:
        raise NotBlockStyle
    value: Any = values[0]
    return tuple(value.items() if shape is dict else value)
