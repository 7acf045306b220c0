import asyncio
import logging
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from swcctl.cli.saving import require_replaceable, save
from swcctl.diagnose.explain import Explanation, explain
from swcctl.diagnose.recording import record
from swcctl.model.errors import InputError
from swcctl.model.health_rules import HealthSettings
from swcctl.render.documents import as_yaml, print_json
from swcctl.render.explanation_json import explanation_json
from swcctl.render.logs import log_as_tool
from swcctl.session.command_lines import CommandLines
from swcctl.session.flags import Flags, with_flags
from swcctl.session.lookup import Finder
from swcctl.session.session import Session, open_session
from swcctl.session.settings import as_written

log = logging.getLogger(__name__)

EXAMPLES = """
swcctl explain deployment/web -n shop
swcctl explain relaystatus foo --overlay change.yaml -o json
swcctl explain childapplication/social --record stuck.yaml
"""
_OPENING = "# What `swcctl explain` read."


@with_flags
def command(
    flags: Flags,
    words: Annotated[list[str] | None, Argument(metavar="OBJECT", help="kind/name, or kind name.")] = None,
    output: Annotated[
        Literal["text", "json"], Option("-o", "--output", help="The form of the answer.")
    ] = "text",
    recording: Annotated[
        Path | None,
        Option("--record", metavar="FILE", help="Save all that was read, to replay with -f FILE."),
    ] = None,
) -> None:
    """Say why an object of any kind is in its state, and what to do. Never writes to a cluster."""
    log_as_tool()
    if not words:
        raise InputError(
            "name an object, as kind/name; to find what is wrong in a cluster, use: swcctl triage"
        )
    if recording:
        require_replaceable(recording, flags, _OPENING)
    asyncio.run(_explain(flags, words, output, recording))


async def _explain(flags: Flags, words: list[str], output: str, recording: Path | None) -> None:
    async with open_session(flags, sample=True) as session:
        explanation = await explain(session.engine, await Finder(session).one(words))
        if recording:
            _record(session, explanation, recording)
        command_lines = CommandLines(session)
        if output == "json":
            print_json(explanation_json(explanation, command_lines))
        else:
            from swcctl.render.explanation import draw_explanation
            from swcctl.render.terminal import show

            show(draw_explanation(explanation, command_lines))


def _record(session: Session, explanation: Explanation, path: Path) -> None:
    settings: dict[str, object] = {}
    for controller in filter(None, (diagnosis.controller for diagnosis in explanation.diagnoses)):
        bound = session.engine.reconcilers[controller.kind].settings
        settings |= as_written(bound, controller.settings.recorded)
    kinds = [explanation.diagnosis.object.key.kind]
    kinds += (obj.key.kind for each in explanation.diagnoses for read in each.reads for obj in read.objects)
    rules = HealthSettings(session.engine.environment.health_rules).for_kinds(kinds)
    settings |= as_written(rules, rules.__struct_fields__)
    documents = record(explanation, session.engine.environment, settings)
    heading = f"{_OPENING} Replay it with -f. Whatever looked like a credential is left out.\n"
    save(path, heading + as_yaml(*documents))
    log.info("Recorded %d documents in %s.", len(documents), path)
