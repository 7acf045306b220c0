"""Tables of objects and their health."""

from collections.abc import Callable, Collection, Sequence
from datetime import datetime

from controllers.explain.standing import Standing
from controllers.model.keys import ROOT
from controllers.model.kinds import Kind
from controllers.model.objects import Object
from controllers.model.times import format_age, parse_time
from controllers.runtime.controller import Column
from controllers.runtime.engine import Engine
from swcctl.render.inert import inert
from swcctl.render.table import Cell, Table

Columns = dict[str, Callable[[Standing], Cell]]


def place_columns(objects: Sequence[Object], keep: Collection[str] = ()) -> Columns:
    """Only those that tell something, and those to `keep`."""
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


def standing_columns(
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
        if len(shown) == 1 and (reconciler := engine.reconcilers.get(shown.pop())):
            for column in reconciler.controller.columns:
                if "[" not in column.path:
                    columns.setdefault(column.name.upper().replace(" ", "-"), _reader(column, engine))
        columns["MANAGED-BY"] = lambda row: row.managed_by or ""
    return columns | {"MESSAGE": lambda row: row.verdict.summary}


def print_standings(rows: Sequence[Standing], engine: Engine, *, wide: bool) -> None:
    columns = standing_columns([row.object for row in rows], engine, wide=wide)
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


def _reader(column: Column, engine: Engine) -> Callable[[Standing], Cell]:
    def cell(row: Standing) -> Cell:
        value: object = row.object.body()
        for name in column.path.strip(".").split("."):
            value = value.get(name, "") if isinstance(value, dict) else ""
        words = str(value).lower() if isinstance(value, bool) else str(value)
        return age(words, engine.clock()) if column.type == "date" else words

    return cell
