"""Snapshots redraw the whole screen, so they would not notice a line that was left as it was."""

import pytest
from rich.text import Text
from textual.app import App

from swcctl.tui.rowlist import RowList
from tests.support.waiting import eventually


class Recording(App):
    CSS = "RowList { height: 1fr; }"

    def __init__(self):
        super().__init__()
        self.rows = RowList(Text, lambda item: item[0], look=lambda item: item)
        self.sent = ""

    def compose(self):
        yield self.rows

    def _display(self, screen, update):
        self.sent += update.render_segments(self.console) if update else ""
        super()._display(screen, update)

    async def sends(self, words):
        await eventually(lambda: words in self.sent)


@pytest.fixture
def items():
    return ["a-old", "b-old", "c-old"]


async def opened(pilot, items):
    pilot.app.rows.show(items)
    await pilot.app.sends("c-old")
    await pilot.pause()
    pilot.app.rows.show(items)
    await pilot.pause(0.1)
    pilot.app.sent = ""
    return pilot.app


async def test_only_the_lines_that_changed_are_sent_again(items):
    async with Recording().run_test(size=(20, 3)) as pilot:
        app = await opened(pilot, items)
        items[1] = "b-new"
        app.rows.show(items)
        await app.sends("b-new")
        assert "old" not in app.sent


async def test_a_line_that_was_rendered_and_not_sent_is_sent_later(items):
    async with Recording().run_test(size=(20, 3)) as pilot:
        app = await opened(pilot, items)
        items[1] = "b-new"
        app.screen.get_style_at(2, 1)  # As the mouse does.
        app.rows.show(items)
        await app.sends("b-new")


async def test_a_line_that_changes_back_is_sent_again(items):
    async with Recording().run_test(size=(20, 3)) as pilot:
        app = await opened(pilot, items)
        items[1] = "b-new"
        app.rows.refresh()
        await app.sends("b-new")
        items[1], app.sent = "b-old", ""
        app.rows.show(items)
        await app.sends("b-old")
