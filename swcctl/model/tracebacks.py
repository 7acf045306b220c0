"""Reports a mistake in a user's controller with only the user's own stack frames."""

import sysconfig
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path
from traceback import FrameSummary, StackSummary, TracebackException, extract_tb

_SWCCTL = Path(__file__).parent.parent
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


def users_traceback(error: BaseException) -> str:
    """The traceback from where the user's code begins, without swcctl's and importlib's frames."""
    told, is_the_users = TracebackException.from_exception(error), passed_through_users_code(error)
    for each in _chain(told):
        # An error that swcctl raised and caught again is none of the user's business.
        cause = each.__cause__ or each.__context__
        if cause and cause.stack and all(map(_is_swcctls, cause.stack)):
            each.__cause__ = each.__context__ = None
        frames = dropwhile(lambda frame: _is_swcctls(frame) or _is_pythons(frame), each.stack)
        kept = [frame for frame in frames if not _is_swcctls(frame) and not _is_importlibs(frame)]
        each.stack = StackSummary.from_list(_without_a_librarys_depths(kept) if is_the_users else kept)
    return "".join(told.format())


def _without_a_librarys_depths(frames: list[FrameSummary]) -> list[FrameSummary]:
    """Drop the library frames below the user's last line, except the one that raised. There may be dozens."""
    own = [at for at, frame in enumerate(frames, 1) if not (_is_installed(frame) or _is_pythons(frame))]
    last = max(own, default=0)
    return frames[:last] + frames[last:][-1:]


def users_line(error: BaseException) -> str:
    """Where to look, as `file.py:12`. Empty if the error met only swcctl and the standard library."""
    if isinstance(error, SyntaxError) and error.filename and error.filename.endswith(".py"):
        return f"{Path(error.filename).name}:{error.lineno}"
    foreign = _foreign_frames(error)
    frames = [frame for frame in foreign if not _is_installed(frame)] or foreign
    return f"{Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""


def passed_through_users_code(error: BaseException) -> bool:
    """Whether a frame is neither swcctl's, nor the standard library's, nor an installed package's."""
    return any(not _is_installed(frame) for frame in _foreign_frames(error))


def _chain(told: TracebackException) -> Iterator[TracebackException]:
    yield told
    for linked in (told.__cause__, told.__context__, *(told.exceptions or ())):
        if linked:
            yield from _chain(linked)


def _foreign_frames(error: BaseException) -> list[FrameSummary]:
    frames = extract_tb(error.__traceback__)
    return [frame for frame in frames if not _is_swcctls(frame) and not _is_pythons(frame)]


def _is_swcctls(frame: FrameSummary) -> bool:
    return Path(frame.filename).is_relative_to(_SWCCTL)


def _is_installed(frame: FrameSummary) -> bool:
    path = Path(frame.filename)
    # A compiled extension names its sources by a relative path.
    return not path.is_absolute() or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def _is_pythons(frame: FrameSummary) -> bool:
    generated = frame.filename.startswith("<")
    return generated or (Path(frame.filename).is_relative_to(_STANDARD_LIBRARY) and not _is_installed(frame))


def _is_importlibs(frame: FrameSummary) -> bool:
    frozen = frame.filename.startswith("<frozen importlib")
    return frozen or Path(frame.filename).is_relative_to(_STANDARD_LIBRARY / "importlib")
