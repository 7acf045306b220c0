"""Draws docs/dashboard.svg from the real dashboard: `make screenshot`."""

import asyncio
import re
from pathlib import Path

from swcctl.cli.commands.demo import demo_dashboard


async def draw() -> str:
    async with demo_dashboard() as app, app.run_test(size=(132, 27)) as pilot:
        while not app.pane.subject:
            await pilot.pause(0.1)
        await pilot.pause(0.5)
        return app.export_screenshot(title="swcctl demo")


if __name__ == "__main__":
    # A picture in a README may load no font, so the links to one are of no use.
    svg = re.sub(r"@font-face \{.*?\}", "", asyncio.run(draw()), flags=re.DOTALL)
    svg = svg.replace("Fira Code, monospace", "Fira Code, Menlo, Consolas, DejaVu Sans Mono, monospace")
    Path(__file__).with_name("dashboard.svg").write_text(svg, encoding="utf-8")
