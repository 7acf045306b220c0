"""`swcctl __complete WHAT COMMAND WORD...`: what the last word could be. It is quiet, and gives up soon.

`kubectl_complete-swc WORD...`, which kubectl runs to complete the words after `kubectl swc`.
"""

import asyncio
import logging
import os
import re
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from swcctl.cli.generate.tree import FILES, described
from swcctl.cli.start_up import spare_needless_work
from swcctl.cli.tree import COMMANDS, load_command
from swcctl.model.kinds import Kind
from swcctl.model.workspaces import WORKSPACE, path_of
from swcctl.registry import known_kinds
from swcctl.session.flags import Flags
from swcctl.session.lookup import Finder
from swcctl.session.session import Session, open_session
from swcctl.worlds.kubernetes.kubeconfig import context_names

PATIENCE = 2.0
_NAMESPACE = Kind("", "Namespace", "namespaces", "v1")
# A shell may insert an offer as it is, so one that it would interpret is not made.
_HARMLESS = re.compile(r"[\w.:/@+=-]+", re.ASCII)


@contextmanager
def quietly(nothing: str = "") -> Iterator[None]:
    """Prints `nothing` in place of any failure."""

    def give_up() -> None:
        print(nothing, end="", flush=True)
        os._exit(0)

    logging.disable()
    # Whatever hangs, be it a plugin or a name lookup, the user's prompt comes back.
    deadline = threading.Timer(float(os.environ.get("SWCCTL_COMPLETION_TIMEOUT") or PATIENCE), give_up)
    deadline.daemon = True
    deadline.start()
    try:
        yield
    except Exception:
        print(nothing, end="")
    deadline.cancel()


def complete(arguments: list[str]) -> None:
    with quietly():
        what, command, *typed, word = arguments
        for offer in offers(what, command, typed, word):
            print(offer)


def offers(what: str, command: str, typed: list[str], word: str) -> list[str]:
    given = _parsed(command, typed[:-1] if what != "objects" and typed[-1].startswith("-") else typed)
    given["context"] = given.get("context") or next(iter(given.get("contexts") or ()), None)
    flags = Flags(**{name: given.get(name) or None for name in Flags.__dataclass_fields__})  # type: ignore[arg-type]
    files = [str(Path(each).expanduser()) for each in flags.filename or ()]
    flags = replace(flags, filename=files, overlay=None)
    named = list(given.get("words") or ())
    if what == "contexts":
        return fitting(context_names(flags.kubeconfig), word)
    if what == "objects" and "/" not in word and not (named and "/" not in named[0]):
        return _kinds(flags, command, word.lower())
    return fitting(asyncio.run(_look_up(flags, what, word, named)), word)


def fitting(candidates: Iterable[str], word: str) -> list[str]:
    return sorted({each for each in candidates if each.startswith(word) and _HARMLESS.fullmatch(each)})


def _parsed(command: str, typed: list[str]) -> dict[str, Any]:
    return dict(load_command(command).make_context(command, typed, resilient_parsing=True).params)


def _session(flags: Flags) -> AbstractAsyncContextManager[Session]:
    """Open a session that loads no user code, whatever the flags, the variables or the settings say."""
    return open_session(replace(flags, controller=None), sample=True, more_settings={"load": ()})


def _kinds(flags: Flags, command: str, word: str) -> list[str]:
    """Complete a kind. The cluster is asked only if no known kind matches the word."""

    def spelled(kinds: Any) -> list[str]:
        return [kind.plural if command in ("get", "triage") else f"{kind.name.lower()}/" for kind in kinds]

    async def served() -> list[Kind]:
        async with _session(flags) as session:
            return await Finder(session).served()

    return fitting(spelled(known_kinds()), word) or fitting(spelled(asyncio.run(served())), word)


async def _look_up(flags: Flags, what: str, word: str, named: list[str]) -> list[str]:
    async with _session(
        flags if what == "objects" else replace(flags, all_namespaces=True, workspace=None)
    ) as session:
        finder = Finder(session)
        if what == "objects":
            kind, slash, _ = word.partition("/")
            objects = await finder.every(await finder.kinds(kind if slash else named[0]))
            return [f"{kind}/{obj.key.name}" if slash else obj.key.name for obj in objects]
        if what == "namespaces" and session.cluster:
            return [obj.key.name for obj in await finder.every([_NAMESPACE])]
        objects = await finder.every([*session.kinds, WORKSPACE])
        if what == "namespaces":
            return [obj.key.namespace for obj in objects]
        return [path_of(obj) if obj.key.kind == WORKSPACE else obj.key.workspace for obj in objects]


# The last line of an answer, in which kubectl reads these bits.
_NO_SPACE, _NO_FILES = 2, 4


def complete_for_kubectl() -> None:
    spare_needless_work(is_brief=True)
    with quietly(nothing=f":{_NO_FILES}\n"):
        *typed, word = sys.argv[1:]
        found = _words(typed, word)
        if found is not None:
            goes_on = any(each.endswith("/") for each in found)
            print(*found, f":{_NO_FILES | _NO_SPACE * goes_on}", sep="\n")


def _words(typed: list[str], word: str) -> list[str] | None:
    """The completions for a word. None where a file is wanted, which the shell completes by itself."""
    if not typed:
        return fitting(COMMANDS, word)
    if word.startswith("--") and "=" in word:
        flag, _, word = word.partition("=")
        typed = [*typed, flag]
    command = described(typed[0])
    options = {flag: each for each in (*command.options, *command.shared) for flag in each.flags}
    before = options.get(typed[-1])
    wanted = before if before and before.value else command.argument
    if word.startswith("-"):
        return fitting(options, word)
    if not wanted:
        return []
    if wanted.lookup == FILES:
        return None
    return (
        offers(wanted.lookup, command.name, typed[1:], word)
        if wanted.lookup
        else fitting(wanted.choices, word)
    )
