"""The files of a new operator project, from the templates in `template/`."""

import keyword
import re
from importlib.resources import files
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory

from swcctl import __version__
from swcctl.model.errors import InputError
from swcctl.model.keys import is_dns_label
from swcctl.registry import NAMES
from swcctl.render.manifests import crds_text, rbac_text
from swcctl.runtime.leader_election import LeaseKey
from swcctl.session import loading

_TEMPLATES = {
    "README.md": "README.md",
    "pyproject.toml": "pyproject.toml",
    "$module.py": "operator.py",
    "tests/test_$module.py": "test_operator.py",
    "sample.yaml": "sample.yaml",
    "Containerfile": "Containerfile",
    ".gitignore": "gitignore",
    "deploy/namespace.yaml": "namespace.yaml",
    "deploy/operator.yaml": "operator.yaml",
}
_LONGEST_NAME = 40
"""Leaves room for the suffixes of the names that follow from it, which Kubernetes limits to 63."""
_LONGEST_GROUP = 200
_VERSION = re.compile(r"v[1-9]\d{0,3}((alpha|beta)[1-9]\d{0,3})?", re.ASCII)
_RESERVED_GROUP = re.compile(r"(.*\.)?(k8s|kubernetes)\.io")
# A name that the template imports, and words that YAML would read as something other than text.
_RESERVED_NAMES = ("annotated", "null", "yes", "no", "on", "off", "y", "n")


def project_files(name: str, api: str) -> dict[str, str]:
    """The text of each file, by its path within the project."""
    words = _names_from(name) | {"api": _checked_api(api), "version": __version__}
    with TemporaryDirectory() as folder:
        source = Path(folder, "operator.py")
        source.write_text(_filled("operator.py", words), encoding="utf-8")
        controllers = loading.load(str(source))
        lease = LeaseKey(words["project"], words["project"])
        generated = {
            "deploy/crd.yaml": crds_text(controllers),
            "deploy/rbac.yaml": rbac_text(controllers, lease.namespace, lease),
        }
    words["resource"] = controllers[0].kind.resource
    written = {Template(path).substitute(words): _filled(each, words) for path, each in _TEMPLATES.items()}
    return written | generated


def _filled(template: str, words: dict[str, str]) -> str:
    text = (files("swcctl.cli") / "template" / f"{template}.tmpl").read_text(encoding="utf-8")
    return Template(text).substitute(words)


def _names_from(name: str) -> dict[str, str]:
    """`web-cache` and `web-cache-operator` both give the kind WebCache in web_cache_operator.py."""
    if not (is_dns_label(name) and name[0].isalpha() and len(name) <= _LONGEST_NAME):
        raise InputError(
            f"{name!a} cannot name a project: begin with a letter, and use at most {_LONGEST_NAME} "
            "lower-case letters, digits and -, as in web-cache"
        )
    parts = name.removesuffix("-operator").split("-")
    kind = "".join(part.capitalize() for part in parts)
    if keyword.iskeyword(kind) or kind.lower() in (*NAMES, *_RESERVED_NAMES):
        raise InputError(f"{name} cannot name a project, since the name {kind} is taken; choose another")
    project = "-".join([*parts, "operator"])
    return {"kind": kind, "controller": kind.lower(), "project": project, "module": project.replace("-", "_")}


def _checked_api(api: str) -> str:
    group, _, version = api.partition("/")
    is_domain = "." in group and len(group) <= _LONGEST_GROUP and all(map(is_dns_label, group.split(".")))
    if not (is_domain and _VERSION.fullmatch(version)):
        raise InputError(f"--api: {api!a} is not a GROUP/VERSION, such as shop.example.com/v1alpha1")
    if _RESERVED_GROUP.fullmatch(group):
        raise InputError(f"--api: the group {group} belongs to Kubernetes; use a domain of your own")
    return api
