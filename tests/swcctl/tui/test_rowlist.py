"""Snapshots redraw the whole screen, so they would not notice a line that was left as it was."""

from rich.text import Text
from textual.app import App

from swcctl.tui.rowlist import RowList
from tests.support.waiting import eventually


class Recording(RowList):
    def __init__(self):
        super().__init__(Text, lambda item: item[0], look=lambda item: item)
        self.drawn, self.stale = [], []

    def render_lines(self, crop):
        lines = super().render_lines(crop)
        self.drawn = [line.text.strip() for line in lines]
        return lines

    def refresh(self, *regions, **options):
        if regions:
            self.stale += [region.y for region in regions]
        return super().refresh(*regions, **options)


async def test_only_the_lines_that_changed_are_sent_again():
    rows = Recording()
    async with App().run_test(size=(20, 3)) as pilot:
        await pilot.app.mount(rows)
        rows.styles.height = 3
        rows.show(["a1", "b1", "c1"])
        await eventually(lambda: rows.drawn == ["▌a1", "b1", "c1"])
        await pilot.pause()
        rows.stale.clear()
        rows.show(["a1", "b2", "c1"])
        await eventually(lambda: rows.drawn == ["▌a1", "b2", "c1"])
        assert rows.stale == [1]
        rows.show(["b2"])
        await eventually(lambda: rows.drawn == ["▌b2", "", ""])
