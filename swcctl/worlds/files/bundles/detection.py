"""Distinguishes a dump, whose damaged files are skipped, from manifests, where any mistake is an error."""

import re
from contextlib import suppress
from pathlib import Path

from swcctl.worlds.files.bundles.logs import START
from swcctl.worlds.files.bundles.old_kubectl import OPENING
from swcctl.worlds.files.bundles.shapes import HIDDEN
from swcctl.worlds.files.inputs import Input, folders_of, is_excluded, is_manifest_name
from swcctl.worlds.files.yaml_dialect import as_utf8

_HEAD, _LONGEST_PREAMBLE = 2**16, 2**10
_PRINTED = re.compile(rb"""(?:resourceVersion"?: ?["']\d|uid"?: ?"?[0-9a-f]{8}-)""")
_MANY = re.compile(rb'\A\s*(?:\[|- )|^items:|"[iI]tems": ?[\[n]', re.MULTILINE)
_NOT_KUBECTLS = re.compile(
    rb'\A\s*(?:\[|- |items:|\{\s*"(?:metadata|selfLink)"|\{\s*"kind": ?"\w+List")|^kind: \w+List', re.M
)
_OPENS_A_LIST = re.compile(
    rb'(?:---\s+)?apiVersion: \S+\s+items:|\{\s*"apiVersion": ?"[^"]+",\s*"items"|\{\s*"kind": ?"\w*List"'
    rb'|\[\s*\{\s*"(?:apiVersion|kind|metadata)"|' + OPENING
)
_PREAMBLE = re.compile(rb"(?:(?:#.*|.*\bkubectl .*|\r?)\n){1,8}(?=\{\r?\n)")


def without_preamble(data: bytes) -> bytes:
    """The data without a comment or a command that was pasted before the JSON. Line numbers are kept."""
    found = _PREAMBLE.match(data, 0, _LONGEST_PREAMBLE)
    return b"\n" * found[0].count(b"\n") + data[found.end() :] if found else data


def opens_a_list(head: bytes) -> bool:
    """Whether the content starts like a List, for a file whose name does not show YAML or JSON."""
    return bool(_OPENS_A_LIST.match(without_preamble(as_utf8(head)).lstrip()))


def is_dump_file(data: bytes) -> bool:
    """Whether this is a stream with logs, or a file out of a bundle.

    What `kubectl get` prints is read as manifests are.
    """
    data = as_utf8(data)
    head, tail = without_preamble(data[:_HEAD]), data[-_HEAD:]
    if opens_a_list(head) and b"\n" + START in data:
        return True
    is_foreign = _NOT_KUBECTLS.search(head) or _NOT_KUBECTLS.search(tail, 1) or HIDDEN in data
    return bool(_PRINTED.search(head) and is_foreign)


def is_dump_folder(source: Input) -> bool:
    """Whether a server printed most of the files that have objects, and some of those as Lists."""
    files = [Path(folder, name) for folder, names in folders_of(source) for name in names]
    files = [each for each in files if not (each.name.startswith(".") or is_excluded(each, source))]
    lead, has_list = 0, False
    for file in [each for each in files if is_manifest_name(each.name)] or files:
        with suppress(OSError):
            if not file.is_file():
                continue
            with file.open("rb") as opened:
                head = as_utf8(opened.read(_HEAD))
            if _PRINTED.search(head):
                lead, has_list = lead + 1, has_list or bool(_MANY.search(head))
            elif b"metadata" in head and b"apiVersion" in head:
                lead -= 1
    return has_list and lead > 0
