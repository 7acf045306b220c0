"""Strips the boilerplate from Kubernetes' messages."""

import re
from collections.abc import Iterable
from itertools import islice

MOST_NAMED = 3
_BOILERPLATE = re.compile(
    r"rpc error: code = \w+ desc = "
    r"|(?i:failed to (?:pull and unpack image|resolve reference|resolve image)) (?:\"[^\"]{0,512}\")?: ?"
    r"|failed to create containerd task: |failed to create shim task: |OCI runtime create failed: "
    r"|(?:runc|crun) create failed: |unable to start container process: |error during container init: "
    r"| ?no new claims to deallocate,| ?preemption: .*"
)
_INTRODUCTION = re.compile(r'(?:(?:Failed to pull|Back-off pulling) image "[^"]*": |Error: |ErrImagePull: )*')


def tidied(message: str) -> str:
    return _BOILERPLATE.sub("", message).strip()


def gist(message: str) -> str:
    """The message without its introduction, which is the part that a status and an Event have in common."""
    introduction = _INTRODUCTION.match(message)
    return message[introduction.end() if introduction else 0 :].rstrip(". ")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[object], count: int) -> str:
    shown = list(map(str, islice(names, MOST_NAMED)))
    if count > len(shown):
        shown.append(f"{count - len(shown)} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
