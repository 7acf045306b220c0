"""The output of `get --watch`: the objects as they are, and then each change that shows."""

from collections.abc import Collection, Sequence

from controllers.explain.standing import Standing
from controllers.model.health import Health, Verdict
from controllers.model.kinds import Kind
from swcctl.render.documents import print_json, print_yaml
from swcctl.render.listing import print_names, standing_columns
from swcctl.render.table import Cell, Table
from swcctl.session import Session

_GONE = Verdict(Health.UNKNOWN, "Deleted", "it is gone, or no longer selected")


class Watching:
    def __init__(
        self, rows: Sequence[Standing], kinds: Collection[Kind], session: Session, output: str
    ) -> None:
        self._output = output
        # Objects that come later may be anywhere, and columns cannot be added then.
        anywhere = {"WORKSPACE", "AGE"} | ({"NAMESPACE"} if any(kind.namespaced for kind in kinds) else set())
        objects = [row.object for row in rows]
        self._columns = standing_columns(
            objects, session.engine, wide=output == "wide", kinds=kinds, keep=anywhere
        )
        self._table = Table(list(self._columns), crop=output == "table")
        self._print(rows)

    def print_change(self, before: Standing | None, after: Standing | None) -> None:
        if before and after is None:
            self._print([before._replace(verdict=_GONE)])
        elif after and (before is None or self._shown(before) != self._shown(after)):
            self._print([after])

    def _shown(self, row: Standing) -> object:
        return self._cells(row) if self._output in ("table", "wide") else row.object.raw

    def _cells(self, row: Standing) -> list[Cell]:
        return [cell(row) for cell in self._columns.values()]

    def _print(self, rows: Sequence[Standing]) -> None:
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
