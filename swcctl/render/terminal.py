"""Styled text. It is built from Rich's Text alone, so nothing is ever parsed as markup."""

from rich.console import Console, RenderableType
from rich.text import Text

from swcctl.model.verdicts import Health
from swcctl.render.inert import inert
from swcctl.render.marks import COLOURS, mark


def text(*parts: str | tuple[str, str] | Text) -> Text:
    """Build a Text from plain strings and (string, style) pairs, each made inert."""
    line = Text()
    for part in parts:
        if isinstance(part, Text):
            line.append_text(part)
        else:
            words, style = (part, "") if isinstance(part, str) else part
            line.append(inert(words), style)
    return line


def badge(health: Health) -> Text:
    return text((mark(health), f"bold {COLOURS[health]}"))


def show(*renderables: RenderableType) -> None:
    """Print without wrapping, so that a command can be copied and piped output can be searched."""
    console = Console(highlight=False, soft_wrap=True)
    for renderable in renderables:
        console.print(renderable)
