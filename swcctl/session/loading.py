"""Importing other people's controllers: from a file, a module, or an installed package's entry point."""

import atexit
import gc
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from hashlib import sha256
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from swcctl.model.errors import InputError
from swcctl.model.tracebacks import users_traceback
from swcctl.runtime.controller import Controller

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

ENTRY_POINTS = "swcctl.controllers"

_folders: list[str] = []
"""The folders that loading has added to `sys.path`."""


class ImportFailed(InputError):
    """The user's code raised while it was imported."""

    def __init__(self, source: str, error: BaseException) -> None:
        super().__init__(f"cannot import {source}")
        self.traceback = users_traceback(error)


def names_a_file(source: str) -> bool:
    return source.endswith(".py") or "/" in source


def load(source: str) -> list[Controller[Any]]:
    """Every controller among the attributes of a file or module: at least one."""
    return _controllers_in(_import_file(source) if names_a_file(source) else _import_module(source), source)


def installed() -> "EntryPoints":
    from importlib.metadata import entry_points  # Slow to import, and seldom needed.

    return entry_points(group=ENTRY_POINTS)


def load_installed(name: str) -> list[Controller[Any]]:
    """Load an entry point's controllers. From a module, that is the one of this name, or else all of them."""
    entries = {entry.value: entry for entry in installed().select(name=name)}
    if len(entries) > 1:
        choices = " and ".join(sorted(entries))
        raise InputError(f"the installed {choices} are both called {name}; choose one with --load")
    (entry,) = entries.values()
    source = f"{entry.value} (the entry point {name})"
    with _importing(source):
        found = entry.load()
    _show_log_of(entry.module)
    if isinstance(found, Controller):
        return [found]
    if not isinstance(found, ModuleType):
        raise InputError(f"{source} is a {type(found).__name__}, not a controller or a module")
    controllers = _controllers_in(found, source)
    return [each for each in controllers if each.name == name] or controllers


def _controllers_in(module: ModuleType, source: str) -> list[Controller[Any]]:
    if found := [each for each in vars(module).values() if isinstance(each, Controller)]:
        return list(dict.fromkeys(found))
    file = getattr(module, "__file__", None)
    place = f"{source} ({file})" if file and not names_a_file(source) else source
    raise InputError(f"{place} has no controller; put @sdk.controller on a function at its top level")


def _import_module(name: str) -> ModuleType:
    if not all(part.isidentifier() for part in name.split(".")):
        raise InputError(f"cannot load {name!r}: name a FILE.py or a package.module")
    _search_too(Path.cwd())
    try:
        with _importing(name):
            module = import_module(name)
    except ImportFailed as failure:
        cause = failure.__cause__
        if isinstance(cause, ModuleNotFoundError) and f"{name}.".startswith(f"{cause.name}."):
            raise InputError(f"cannot load {name}: no such module is installed or in this folder") from cause
        raise
    _show_log_of(name)
    return module


def _import_file(source: str) -> ModuleType:
    """Import a file within a private package, so that an `operator.py` does not shadow Python's."""
    path = Path(source).resolve()
    package = f"_loaded_{sha256(bytes(path.parent)).hexdigest()[:8]}"
    name = f"{package}.{path.stem.replace('.', '_')}"
    for known in (sys.modules.get(name), sys.modules.get(path.stem)):
        if known and getattr(known, "__file__", None) == str(path):
            return known
    try:
        text = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot load {source}: {error.strerror}") from error
    if path.suffix != ".py" or not (spec := spec_from_file_location(name, path)):
        raise InputError(f"cannot load {source}: its name must end in .py")
    _search_too(path.parent)
    sys.modules.setdefault(package, module_from_spec(ModuleSpec(package, None))).__path__ = [str(path.parent)]
    # A sibling that imports the file by its own name must get this module, and not a second copy.
    names = [name, path.stem] if _is_found_by_name(path) else [name]
    module = module_from_spec(spec)
    sys.modules.update(dict.fromkeys(names, module))
    try:
        with _importing(source):
            # Not by its loader, whose cached bytecode would miss an edit made within the second.
            exec(compile(text, path, "exec"), vars(module))
    except ImportFailed:
        for each in names:
            sys.modules.pop(each, None)
        raise
    _show_log_of(name)
    return module


def _is_found_by_name(path: Path) -> bool:
    spec = find_spec(path.stem) if path.stem.isidentifier() and path.stem not in sys.modules else None
    return spec is not None and spec.origin == str(path)


def _search_too(folder: Path) -> None:
    """Let imports find the folder's modules: after installed ones, and before an earlier folder's."""
    invalidate_caches()
    if str(folder) in sys.path and str(folder) not in _folders:
        return
    earlier = [each for each in _folders if each != str(folder)]
    _folders[:] = [str(folder), *earlier]
    sys.path[:] = [*(each for each in sys.path if each not in _folders), *_folders]
    # Two folders may each have a helpers.py.
    namesakes = {
        name
        for name, module in sys.modules.copy().items()
        if earlier
        and "." not in name
        and _home(module) in earlier
        and PathFinder.find_spec(name, [str(folder)])
    }
    for name in [name for name in sys.modules if name.partition(".")[0] in namesakes]:
        del sys.modules[name]


def _home(module: ModuleType | None) -> str:
    """The folder in which a top-level module or package was found."""
    file = Path(getattr(module, "__file__", None) or "")
    return str(file.parent.parent if file.stem == "__init__" else file.parent)


@contextmanager
def _importing(source: str) -> Iterator[None]:
    # Commands skip Python's last collection, which is what flushes a file that the user's module keeps open.
    atexit.unregister(gc.freeze)
    try:
        with redirect_stdout(sys.stderr):  # What it prints must not end up among manifests or JSON.
            yield
    except (Exception, SystemExit) as error:
        raise ImportFailed(source, error) from error


def _show_log_of(module: str) -> None:
    """Show the module's log at swcctl's own level. Other packages stay at warnings."""
    logger = logging.getLogger(module.partition(".")[0])
    logger.setLevel(logger.level or logging.getLogger("swcctl").level)
