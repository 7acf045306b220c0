"""The file that `explain --record` writes."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path

from swcctl.cli.saving import beginning_with, require_replaceable, save
from swcctl.diagnose.explain import Explanation
from swcctl.diagnose.recording.record import record
from swcctl.model.health_rules import HealthSettings
from swcctl.model.objects import Json
from swcctl.render.documents import as_yaml
from swcctl.render.explanation_json import explanation_json
from swcctl.session.command_lines import CommandLines
from swcctl.session.flags import Flags
from swcctl.session.session import Session
from swcctl.session.settings import as_written

log = logging.getLogger(__name__)

_OPENING = "# What `swcctl explain` read."


def require_room(path: Path, flags: Flags) -> None:
    require_replaceable(path, flags, beginning_with(_OPENING))


async def save_recording(session: Session, explanation: Explanation, path: Path) -> None:
    settings: dict[str, object] = {}
    for controller in (each.controller for each in explanation.reconciles):
        bound = session.engine.reconcilers[controller.kind].settings
        settings |= as_written(bound, controller.settings.recorded)
    kinds = [explanation.obj.key.kind, *(key.kind for key in explanation.examiner.evidence.verdicts)]
    rules = HealthSettings(session.engine.environment.health_rules).for_kinds(kinds)
    settings |= as_written(rules, rules.__struct_fields__)
    with _silenced():
        documents = await record(
            explanation, session.engine, settings, partial(_shown, CommandLines(session))
        )
    heading = f"{_OPENING} Replay it with -f. Credentials and unused fields are left out.\n"
    save(path, heading + as_yaml(*documents), private=True)
    log.info("Recorded %d documents in %s.", len(documents), path)


def _shown(command_lines: CommandLines, explanation: Explanation) -> Json:
    """The answer that a replay must reproduce.

    Parts that only repeat an object are left out, or it would be kept whole.
    """
    answer = explanation_json(explanation, command_lines)
    return answer | {
        "status": None,
        "differences": [(each.path, each.after) for each in explanation.differences],
        "children": [(str(each.key), each.action) for each in explanation.children],
        "keys": list(answer),
    }


@contextmanager
def _silenced() -> Iterator[None]:
    """Silence logs and output, since trial replays run a user's controller on objects that lack fields."""
    logging.disable()
    try:
        with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)
