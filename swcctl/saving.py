"""Files that a command writes on request."""

from contextlib import suppress
from pathlib import Path

from controllers.model.errors import InputError
from controllers.worlds.files.manifests import Input, is_manifest_name
from swcctl.flags import Flags


def require_replaceable(path: Path, flags: Flags, opening: str) -> None:
    """A slip of the keyboard must cost no file, so only one that begins with `opening` is replaced."""
    target = path.resolve()
    for argument in (*(flags.filename or ()), *(flags.overlay or ())):
        source = Path(Input.parse(argument).path).resolve()
        if target == source or (is_manifest_name(target.name) and target.is_relative_to(source)):
            raise InputError(f"{path} would be among the inputs in {argument}; put it elsewhere")
    with suppress(OSError):
        if target.is_file():
            with target.open("rb") as file:
                if file.read(len(opening)) not in (b"", opening.encode()):
                    raise InputError(f"{path} exists, and holds something else; name another file")


def save(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
