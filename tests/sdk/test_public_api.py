"""The public Python API is promised for good, and the manual names all of it.

A line may be added to public_api.txt. One that a release has held may only gain an optional parameter.
"""

import inspect
import re
from enum import Enum
from pathlib import Path

import pytest

from swcctl import sdk, testing
from swcctl.model.objects import Shape

DOCS = Path(__file__).parents[2] / "docs"
REFERENCE = "\n".join((DOCS / name).read_text() for name in ("sdk.md", "crds.md", "outside.md", "testing.md"))
FROZEN = Path(__file__).with_name("public_api.txt")
EXPORTS = {
    f"{module.__name__.removeprefix('swcctl.')}.{name}": getattr(module, name)
    for module in (sdk, testing)
    for name in module.__all__
}


def members(cls):
    """The public ones, less those that it has from an exported base or from plumbing."""
    if issubclass(cls, Enum):
        return {each.name: each.value for each in cls}
    found = {}
    for base in cls.__mro__:
        if base is cls or (base.__module__.startswith("swcctl") and base not in (Shape, *EXPORTS.values())):
            found = dict.fromkeys(inspect.get_annotations(base)) | dict(vars(base)) | found
    return {name: member for name, member in sorted(found.items()) if not name.startswith("_")}


def declaration(name, value):
    """Without annotations, which name internal types that are free to move."""
    if isinstance(value, str):
        return f"{name} = {value!r}"
    function = getattr(value, "__func__", value)
    if not inspect.isfunction(function):
        return name
    bare = [each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()]
    return f"{'async ' * inspect.iscoroutinefunction(function)}{name}{inspect.Signature(bare)}"


def public_api():
    for name, value in EXPORTS.items():
        yield declaration(name, value)
        if inspect.isclass(value):
            yield from (declaration(f"{name}.{part}", each) for part, each in members(value).items())
    yield declaration("sdk.Resource.__init_subclass__", sdk.Resource.__init_subclass__)
    yield declaration("sdk.Secret.__getitem__", sdk.Secret.__getitem__)
    yield declaration("sdk.Secret.__iter__", sdk.Secret.__iter__)
    yield declaration("testing.Cluster.__init__", testing.Cluster.__init__)


def test_the_names_and_signatures_are_as_promised():
    assert list(public_api()) == FROZEN.read_text().splitlines()


def words_in_code_spans():
    prose = re.sub(r"^```.*?^```", "", REFERENCE, flags=re.MULTILINE | re.DOTALL)
    return set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", prose))))


@pytest.mark.parametrize("name", EXPORTS)
def test_the_reference_names_it_with_its_members_and_parameters(name):
    assert name in REFERENCE
    lines = [line for line in public_api() if re.match(rf"(async )?{name}\b", line)]
    words = set(re.findall(r"\b[A-Za-z]\w*", re.sub(r" ?=[^,)\n]*", "", "\n".join(lines))))
    assert words - {"async", "self", "cls"} - words_in_code_spans() == set()


def test_the_manual_uses_no_name_that_is_not_exported():
    text = REFERENCE + "".join((DOCS / name).read_text() for name in ("tutorial.md", "from-kopf.md"))
    assert set(re.findall(r"(?<![\w./\[(])sdk\.(?!md\b|core\b)(\w+)", text)) <= set(sdk.__all__)
    assert set(re.findall(r"\bctx\.(\w+)", text)) <= {*members(sdk.Context), *members(sdk.ExternalContext)}
