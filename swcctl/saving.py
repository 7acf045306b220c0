"""Files that a command writes on request."""

import os
from pathlib import Path

from controllers.model.errors import InputError
from swcctl.session import Session


def refuse_to_overwrite_input(path: Path, session: Session) -> None:
    flags = session.flags
    loaded = session.files.loaded.values() if session.files else ()
    inputs = {obj.origin.path for obj in loaded if obj.origin}
    inputs |= {*(flags.overlay or ()), *filter(None, [flags.config, flags.kubeconfig])}
    if os.path.realpath(path) in map(os.path.realpath, inputs):
        raise InputError(f"{path} is one of the inputs, and would be overwritten")


def save(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
