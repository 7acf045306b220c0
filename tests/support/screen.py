"""The dashboard as its user has it: keys in, text out."""

from textual.events import Key

from tests.support.waiting import eventually


class Screen:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    @property
    def text(self):
        # Textual exports a screen only as SVG.
        return "\n".join(strip.text.rstrip() for strip in self.app.screen._compositor.render_strips()) + "\n"

    @property
    def selected(self):
        return next((line for line in self.text.splitlines() if line.startswith("▌")), "")

    async def press(self, *keys):
        await self.pilot.press(*keys)
        await self.pilot.pause()

    async def burst(self, *keys):
        """All at once, as over a slow link."""
        for key in keys:
            character = {"slash": "/", "colon": ":"}.get(key, key if len(key) == 1 else None)
            self.app.post_message(Key(key, character))
        await self.pilot.pause()

    async def shows(self, wanted):
        """Wait for words, or for a function of the text to hold. Returns the text."""
        check = wanted if callable(wanted) else lambda text: wanted in text
        try:
            return await eventually(lambda: check(text := self.text) and text)
        except AssertionError:
            raise AssertionError(f"{wanted!r} never showed:\n{self.text}") from None

    async def go(self, words):
        """Type at the prompt, once it has learnt which namespaces there are."""
        await self.press("colon", *words)
        await eventually(lambda: not any(each.node.id == "prompt" for each in self.app.workers))
        await self.press("enter")

    async def select(self, words):
        """Filter down to one row, and leave the filter."""
        await self.press("slash", *words, "enter")
        await self.shows(lambda _: words.rpartition("/")[2] in self.selected)
