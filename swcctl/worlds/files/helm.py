"""Helm's templates, which are not manifests until Helm has rendered them."""

import os
import re
import shlex
from pathlib import Path

from swcctl.model.errors import InputError
from swcctl.model.objects import Origin
from swcctl.worlds.files.documents import documents
from swcctl.worlds.files.warnings import ManifestWarning

CHART = "Chart.yaml"
# Helm's own words, since a grant's policy has {{ }} too.
_ACTION = re.compile(rb'\{\{[^}\n]{0,200}(?:\.(?:Values|Release|Chart)\b|include ")')


def chart_of(path: str, data: bytes) -> str | None:
    """The folder of the chart that has this file as a template."""
    for folder in Path(os.path.abspath(path)).parents:  # noqa: PTH100
        if folder.name == "templates" and b"{{" in data and folder.with_name(CHART).is_file():
            return str(folder.parent) if Path(path).is_absolute() else os.path.relpath(folder.parent)
    return None


def is_template(data: bytes) -> bool:
    """Whether a file outside a chart is a Helm template: valid YAML up to its first {{, but not past Helm's
    actions.
    """
    if not (action := _ACTION.search(data)):
        return False
    before = data[: data.rfind(b"\n", 0, data.index(b"{{")) + 1]
    rest_of_line = data[action.end() :].partition(b"\n")[0]
    return _is_yaml(before) and not _is_yaml(data[: action.end()] + rest_of_line)


def _is_yaml(data: bytes) -> bool:
    try:
        documents(data, "")
    except InputError:
        return False
    return True


def unrendered_chart(chart: str) -> ManifestWarning:
    return ManifestWarning(
        Origin(str(Path(chart, CHART)), 1),
        f"this is a Helm chart, so its templates are not read; {_rendering(chart)}, "
        f"or pass over them with --exclude {shlex.quote(str(Path(chart, 'templates')))}",
    )


def unrendered_template(path: str, data: bytes, chart: str | None) -> ManifestWarning:
    origin = Origin(path, data.count(b"\n", 0, data.index(b"{{")) + 1)
    return ManifestWarning(
        origin, f"this is a Helm template, so it is not read; {_rendering(chart or 'CHART')}"
    )


def _rendering(chart: str) -> str:
    return f"render the chart with `helm template {shlex.quote(chart)}` and pipe that to -f -"
