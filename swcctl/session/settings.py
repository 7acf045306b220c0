"""Settings: flags beat SWCCTL_* variables, which beat the file.

Each group of settings is a msgspec Struct whose fields are top-level keys of the file.
"""

import os
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from enum import EnumType
from itertools import islice
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

import msgspec

from swcctl.model.errors import Clash, InputError, did_you_mean
from swcctl.model.objects import field_problem, without_nulls
from swcctl.model.times import Duration, parse_duration

S = TypeVar("S", bound=msgspec.Struct)

MAX_FILE_BYTES = 16 * 2**20
_PREFIX = "SWCCTL_"
_NO_SETTINGS = ("config", "completion_timeout")


class Settings:
    def __init__(self, path: str | None, flags: Mapping[str, Any]) -> None:
        """Raises InputError if the file is bad. Flags that are None were not given."""
        self._path = path
        self._flags = {name: value for name, value in flags.items() if value is not None}
        self.defaults: Mapping[str, Any] = {}
        """The settings of a recording or of the sample world, which every other source overrides."""
        self._text = _read(path) if path else ""
        try:
            written = tomllib.loads(self._text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"{path}: bad TOML: {error}") from error
        self._file = {name.replace("-", "_"): value for name, value in written.items()}
        for name in written:
            if "-" in name and (twin := name.replace("-", "_")) in written:
                raise InputError(f"{self._place(twin)} and {self._place(twin, 1)}: {twin} is set twice")

    def has_any_beyond(self, groups: Iterable[type[Any]]) -> bool:
        """Whether a flag, a variable or the file may set something that is in none of these."""
        given = (name for name, text in os.environ.items() if text and name.startswith(_PREFIX))
        variables = (name.removeprefix(_PREFIX).lower() for name in given)
        return not {*self._flags, *variables, *self._file} <= {*_NO_SETTINGS, *_names(groups)}

    def refuse_unknown(self, groups: Iterable[type[Any]]) -> None:
        known = _names(groups)
        for name in self._file:
            if name not in known:
                raise InputError(
                    f"{self._place(name)}: no setting is called {name}{did_you_mean(name, known)}"
                )

    def read(self, group: type[S]) -> S:
        values = {}
        for field in msgspec.structs.fields(group):
            if given := self._given(field.name, field.type):
                where, value = given
                try:
                    values[field.name] = msgspec.convert(
                        value, field.type, strict=False, dec_hook=self._special
                    )
                except msgspec.ValidationError as error:
                    raise InputError(self._complaint(where, field, error)) from error
        try:
            return group(**values)
        except ValueError as error:
            place = self._path
            if place and isinstance(error, Clash):
                place = " and ".join(self._place(error.setting, entry) for entry in error.entries)
            raise InputError(f"{place}: {error}" if place else str(error)) from error

    def folder_of(self, name: str) -> Path | None:
        """The file's folder, if it is the file that gives this setting."""
        given = self._given(name, None)
        return Path(self._path).parent if self._path and given and not given[0] else None

    def _given(self, name: str, wanted: Any) -> tuple[str, Any] | None:
        """Where the winning value comes from (blank for the file), and the value."""
        if name in self._flags:
            return f"--{name.replace('_', '-')}", self._flags[name]
        variable = _PREFIX + name.upper()
        if text := os.environ.get(variable):
            return variable, text.replace(",", " ").split() if get_origin(wanted) is tuple else text
        if name in self._file:
            return "", self._file[name]
        return (f"the recorded {name}", self.defaults[name]) if name in self.defaults else None

    def _special(self, wanted: type, value: Any) -> Any:
        if wanted is Duration:
            if not (seconds := parse_duration(str(value))):
                raise ValueError("it must be longer than zero")
            return Duration(seconds)
        if issubclass(wanted, Path) and isinstance(value, str):
            return Path(self._path or ".").absolute().parent / Path(value).expanduser()
        if hasattr(wanted, "parse") and isinstance(value, str):
            return wanted.parse(value)
        raise TypeError("expected text")

    def _complaint(self, where: str, field: msgspec.structs.FieldInfo, error: msgspec.ValidationError) -> str:
        problem = field_problem(error)
        steps = re.findall(r"\w+", str(error).partition(" - at `$")[2])
        wanted = _type_at(field.type, steps)
        if get_origin(wanted) is Literal or isinstance(wanted, EnumType):
            problem += f"; choose from {', '.join(get_args(wanted) or wanted)}"
        if where:
            return f"{where}: {problem}"
        if unknown := re.search(r"unknown field (\S+)", problem):
            problem += did_you_mean(unknown[1], getattr(wanted, "__struct_encode_fields__", ()))
            steps.append(unknown[1])
        in_entry = problem.startswith("[")
        place = self._place(field.name, int(steps[0]), steps[1:]) if in_entry else self._place(field.name)
        return f"{place}: {field.name}{'' if in_entry else ': '}{problem}"

    def _place(self, name: str, entry: int = 0, inner: Sequence[str] = ()) -> str:
        """`file:line` of a key, or of `inner` within one of its tables. tomllib keeps no positions."""
        headers = re.finditer(rf"^[ \t]*\[\[ *{name.replace('_', '[-_]')} *\]\]", self._text, re.MULTILINE)
        starts = [found.end() for found in list(headers) or _key_pattern(name).finditer(self._text)]
        if not starts:
            return str(self._path)
        position = starts[min(entry, len(starts) - 1)]
        found = _key_pattern(inner[0]).search(self._text, position) if inner else None
        if inner[1:] and inner[1].isdigit():
            # An entry of a list of tables, which is written inline or under a header of its own.
            tables = re.compile(rf"^[^#\n]*?(\{{|\[\[{name}\.{re.escape(inner[0])}\]\])", re.MULTILINE)
            found = next(islice(tables.finditer(self._text, position), int(inner[1]), None), found)
        return f"{self._path}:{self._text.count(chr(10), 0, found.end() if found else position) + 1}"


def as_written(group: msgspec.Struct, names: Iterable[str]) -> dict[str, Any]:
    """Those settings as a file would give them, less any path of this machine."""

    def plain(value: Any) -> Any:
        return None if isinstance(value, Path) else float(value) if isinstance(value, float) else f"{value}"

    written = {name: msgspec.to_builtins(getattr(group, name), enc_hook=plain) for name in names}
    return {
        name: without_nulls(msgspec.json.decode(msgspec.json.encode(value)))
        for name, value in written.items()
        if value
    }


def _names(groups: Iterable[type[Any]]) -> list[str]:
    return [name for group in groups for name in group.__struct_fields__]


def _type_at(wanted: Any, steps: Iterable[str]) -> Any:
    """The type that the indexes and field names lead to, or None."""
    for step in steps:
        if get_origin(wanted) is tuple:
            wanted = get_args(wanted)[0]
        elif hasattr(wanted, "__struct_fields__"):
            wanted = {each.encode_name: each.type for each in msgspec.structs.fields(wanted)}.get(step)
        else:
            return None
    return wanted


def _key_pattern(name: str) -> re.Pattern[str]:
    return re.compile(rf"^[ \t\[\"']*{re.escape(name).replace('_', '[-_]')}\b", re.MULTILINE)


def _read(path: str) -> str:
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8, which TOML requires; save it as UTF-8") from error
    if len(text) > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than {MAX_FILE_BYTES // 2**20} MiB")
    return text
