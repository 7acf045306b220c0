"""The lower tier is exactly what docs/sdk-core.md promises."""

import inspect
import re
from pathlib import Path

import pytest

from swcctl.sdk import core

PAGE = (Path(__file__).parents[2] / "docs" / "sdk-core.md").read_text()
ROWS = re.findall(r"^\| `(\w+)` \|.*\|(.*)\|$", PAGE, re.MULTILINE)


def test_the_page_lists_every_public_name_and_no_other():
    assert sorted(name for name, _ in ROWS) == sorted(core.__all__)
    assert {name for name in vars(core) if not name.startswith("_")} == set(core.__all__)


@pytest.mark.parametrize(("name", "members"), ROWS, ids=[name for name, _ in ROWS])
def test_each_listed_member_exists_and_takes_the_listed_arguments(name, members):
    cls = getattr(core, name)
    for member, arguments in re.findall(r"`(\w+)(\(.*?\))?`", members):
        if arguments:
            listed = re.findall(r"\w+", arguments)
            taken = inspect.signature(getattr(cls, member)).parameters
            assert [each for each in taken if each in listed] == listed, member
        else:
            declared = hasattr(cls, member) or member in inspect.get_annotations(cls)
            assert declared or re.search(rf"self\.{member}\b.* = ", inspect.getsource(cls)), member
