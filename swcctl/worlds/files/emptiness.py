"""A generator that fails leaves an empty file or pipe, so only an empty List means "no objects"."""

import re

from swcctl.model.objects import Origin
from swcctl.worlds.files.warnings import ManifestWarning
from swcctl.worlds.files.yaml_dialect import as_utf8

_EMPTY_LIST = "{apiVersion: v1, kind: List, items: []}"
_BLANK = re.compile(rb"(?:\s+|#.*|---|\.\.\.|null|\[\])*+")
_NO_ITEMS = re.compile(rb"""\bitems["']?\s*:\s*\[\s*\]""")


def is_blank(data: bytes) -> bool:
    return bool(_BLANK.fullmatch(as_utf8(data)))


def is_empty_list(data: bytes) -> bool:
    """Whether a file that gave no object holds an empty List."""
    text = as_utf8(data)
    return b"List" in text and bool(_NO_ITEMS.search(text))


def no_object_in(path: str) -> ManifestWarning:
    return ManifestWarning(
        Origin(path, 0),
        f"there is no object in it; if that is meant, leave it out or give {_EMPTY_LIST}",
    )
