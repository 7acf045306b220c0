"""A change that is about to be made, and what came of it."""

from collections.abc import Iterator

from rich.text import Text

from swcctl.drive.proposals import Proposal
from swcctl.render.documents import as_yaml
from swcctl.render.status_diff import draw_differences
from swcctl.render.terminal import text

_MOST_LINES = 40


def draw_proposal(proposal: Proposal) -> Iterator[Text]:
    remedy, lines = proposal.remedy, list(draw_differences(proposal.differences))
    yield text((remedy.text, "bold"))
    yield from (text("  ", line) for line in lines[:_MOST_LINES])
    if lines[_MOST_LINES:]:
        yield text(f"  and {len(lines) - _MOST_LINES} more; `fix -o patch` prints them all")
    if remedy.doubt:
        yield text((f"This is not sure to help: {remedy.doubt}.", "yellow"))


def draw_question(proposal: Proposal, world: str) -> Text:
    place = proposal.remedy.obj.key.place
    return text("Do so on ", (world, "bold"), f", in {place}?" if place else "?")


def draw_kept(proposal: Proposal) -> Iterator[Text]:
    """Show a proposal that is not applied, because something would revert it."""
    yield text((f"Nothing was written, since {proposal.keeper} would undo it.", "bold yellow"))
    yield from (text("Make this change there:"), text())
    yield from map(text, as_yaml(proposal.patch).splitlines())
