import asyncio
import logging
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from controllers.explain.explanation import Explanation, explain
from controllers.explain.recording import record
from swcctl.flags import Flags, OneObject, with_flags
from swcctl.lookup import Finder
from swcctl.render.documents import as_yaml, print_json
from swcctl.render.explanation_json import explanation_json
from swcctl.render.logs import log_as_tool
from swcctl.saving import require_replaceable, save
from swcctl.session import Session, open_session
from swcctl.settings import as_written
from swcctl.spelling import Spelling

log = logging.getLogger(__name__)

EXAMPLES = """
swcctl explain relaystatus/foo
swcctl explain relaystatus foo --overlay change.yaml -o json
swcctl explain childapplication/social --record stuck.yaml
"""
_OPENING = "# What `swcctl explain` read."


@with_flags
def command(
    flags: Flags,
    words: OneObject,
    output: Annotated[
        Literal["text", "json"], Option("-o", "--output", help="The form of the answer.")
    ] = "text",
    recording: Annotated[
        Path | None,
        Option("--record", metavar="FILE", help="Save all that was read, to replay with -f FILE."),
    ] = None,
) -> None:
    """Say why an object is in its state, from the reconciler's own reads. Never writes to a cluster."""
    log_as_tool()
    if recording:
        require_replaceable(recording, flags, _OPENING)
    asyncio.run(_explain(flags, words, output, recording))


async def _explain(flags: Flags, words: list[str], output: str, recording: Path | None) -> None:
    async with open_session(flags, sample=True) as session:
        explanation = await explain(session.engine, await Finder(session).one(words))
        if recording:
            _record(session, explanation, recording)
        spelling = Spelling(session)
        if output == "json":
            print_json(explanation_json(explanation, spelling))
        else:
            from swcctl.render.explanation import draw_explanation
            from swcctl.render.terminal import show

            show(draw_explanation(explanation, spelling))


def _record(session: Session, explanation: Explanation, path: Path) -> None:
    settings: dict[str, object] = {}
    for controller in filter(None, (finding.controller for finding in explanation.examined)):
        bound = session.engine.reconcilers[controller.owns].around.settings
        settings |= as_written(bound, controller.recorded_settings)
    documents = record(explanation, session.engine.environment, settings)
    heading = f"{_OPENING} Replay it with -f. Whatever looked like a credential is left out.\n"
    save(path, heading + as_yaml(*documents))
    log.info("Recorded %d documents in %s.", len(documents), path)
