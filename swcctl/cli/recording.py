"""The file that `explain --record` writes."""

import logging
from pathlib import Path

from swcctl.cli.saving import require_replaceable, save
from swcctl.diagnose.explain import Explanation
from swcctl.diagnose.recording import record
from swcctl.model.health_rules import HealthSettings
from swcctl.render.documents import as_yaml
from swcctl.session.flags import Flags
from swcctl.session.session import Session
from swcctl.session.settings import as_written

log = logging.getLogger(__name__)

_OPENING = "# What `swcctl explain` read."


def require_room(path: Path, flags: Flags) -> None:
    require_replaceable(path, flags, _OPENING)


def save_recording(session: Session, explanation: Explanation, path: Path) -> None:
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
