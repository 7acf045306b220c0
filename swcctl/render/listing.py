"""Tables of objects and their health, printed once or followed as `get --watch` does."""

from collections.abc import Callable, Collection, Sequence
from datetime import datetime

from swcctl.diagnose.health import ObjectHealth
from swcctl.model.keys import ROOT
from swcctl.model.kinds import Column, Kind
from swcctl.model.objects import Object
from swcctl.model.times import format_age, parse_time
from swcctl.model.verdicts import Health, Verdict
from swcctl.render.documents import print_json, print_yaml
from swcctl.render.inert import inert
from swcctl.render.table import Cell, Table
from swcctl.runtime.engine import Engine
from swcctl.runtime.spellings import spelled_as_usual
from swcctl.session.session import Session

Columns = dict[str, Callable[[ObjectHealth], Cell]]


def place_columns(objects: Sequence[Object], keep: Collection[str] = ()) -> Columns:
    """The workspace and namespace columns, where they add information or are named in `keep`."""
    columns: Columns = {}
    if "WORKSPACE" in keep or any(obj.key.workspace != ROOT for obj in objects):
        columns["WORKSPACE"] = lambda row: row.object.key.workspace
    if "NAMESPACE" in keep or any(obj.key.namespace for obj in objects):
        columns["NAMESPACE"] = lambda row: row.object.key.namespace
    kinds = {obj.key.kind for obj in objects}
    shared = {
        kind.name for kind in kinds if any(other != kind and other.name == kind.name for other in kinds)
    }
    columns["NAME"] = lambda row: (
        full_name(row.object) if row.object.key.kind.name in shared else str(row.object.key)
    )
    return columns


def health_columns(
    objects: Sequence[Object],
    engine: Engine,
    *,
    wide: bool,
    kinds: Collection[Kind] = (),
    keep: Collection[str] = (),
) -> Columns:
    columns = place_columns(objects, keep)
    columns |= {"HEALTH": lambda row: row.verdict.health, "REASON": lambda row: row.verdict.reason}
    if "AGE" in keep or any(obj.meta.creation_timestamp for obj in objects):
        columns["AGE"] = lambda row: age(row.object.meta.creation_timestamp, engine.clock())
    if wide:
        shown = {*kinds, *(obj.key.kind for obj in objects)}
        if len(shown) == 1 and (reconciler := engine.status_writers.get(shown.pop())):
            for column in reconciler.controller.kind.columns:
                if "[" not in column.path:
                    columns.setdefault(
                        column.name.upper().replace(" ", "-"),
                        _reader(reconciler.controller.kind, column, engine),
                    )
        columns["MANAGED-BY"] = lambda row: row.managed_by or ""
    return columns | {"MESSAGE": lambda row: row.verdict.summary}


def print_health(rows: Sequence[ObjectHealth], engine: Engine, *, wide: bool) -> None:
    columns = health_columns([row.object for row in rows], engine, wide=wide)
    Table(list(columns), crop=not wide).print([[cell(row) for cell in columns.values()] for row in rows])


def print_names(objects: Sequence[Object]) -> None:
    for obj in objects:
        print(inert(full_name(obj)), flush=True)


def full_name(obj: Object) -> str:
    kind = obj.key.kind
    return f"{kind.name.lower()}.{kind.group}/{obj.key.name}" if kind.group else str(obj.key)


def age(timestamp: str, now: datetime) -> str:
    moment = parse_time(timestamp)
    return format_age((now - moment).total_seconds()) if moment else ""


def _reader(kind: Kind, column: Column, engine: Engine) -> Callable[[ObjectHealth], Cell]:
    def cell(row: ObjectHealth) -> Cell:
        value: object = row.object.body() | {"status": spelled_as_usual(kind, row.object.status())}
        for name in column.path.strip(".").split("."):
            value = value.get(name, "") if isinstance(value, dict) else ""
        words = str(value).lower() if isinstance(value, bool) else str(value)
        return age(words, engine.clock()) if column.type == "date" else words

    return cell


_GONE = Verdict(Health.UNKNOWN, "Deleted", "it is gone, or no longer selected")


class WatchPrinter:
    def __init__(
        self,
        rows: Sequence[ObjectHealth],
        kinds: Collection[Kind],
        session: Session,
        output: str,
        wanted: Collection[Health],
    ) -> None:
        self._output, self._wanted = output, wanted
        # Objects that come later may be anywhere, and columns cannot be added then.
        anywhere = {"WORKSPACE", "AGE"} | ({"NAMESPACE"} if any(kind.namespaced for kind in kinds) else set())
        objects = [row.object for row in rows]
        self._columns = health_columns(
            objects, session.engine, wide=output == "wide", kinds=kinds, keep=anywhere
        )
        self._table = Table(list(self._columns), crop=output == "table")
        self._print([row for row in rows if row.verdict.health in wanted])

    def print_change(self, before: ObjectHealth | None, after: ObjectHealth | None) -> None:
        """Print a changed row.

        An object that leaves the wanted healths is printed once more, to show that.
        """
        if not any(row and row.verdict.health in self._wanted for row in (before, after)):
            return
        if before and after is None:
            self._print([before._replace(verdict=_GONE)])
        elif after and (before is None or self._shown(before) != self._shown(after)):
            self._print([after])

    def _shown(self, row: ObjectHealth) -> object:
        return self._cells(row) if self._output in ("table", "wide") else row.object.raw

    def _cells(self, row: ObjectHealth) -> list[Cell]:
        return [cell(row) for cell in self._columns.values()]

    def _print(self, rows: Sequence[ObjectHealth]) -> None:
        if self._output in ("table", "wide"):
            self._table.print([self._cells(row) for row in rows])
        elif self._output == "name":
            print_names([row.object for row in rows])
        elif self._output == "json":
            for row in rows:
                print_json(row.object.body())
        else:
            for row in rows:
                print("---")
                print_yaml(row.object.body())
