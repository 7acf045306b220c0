"""The manual says what the code does."""

import re
from importlib import import_module
from pathlib import Path

import pytest

from swcctl.registry import all_controllers
from swcctl.runtime import reasons
from swcctl.session.roster import settings_groups

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *(ROOT / "docs").rglob("*.md")]
each_controller = pytest.mark.parametrize("controller", all_controllers(), ids=lambda each: each.name)


def table_under(heading, page):
    """The rows of the first table in a section."""
    section = page.read_text().split(f"\n## {heading}\n")[1]
    lines = re.search(r"(?:^\|.*\n)+", section, re.MULTILINE)[0].splitlines()
    return [[cell.strip() for cell in line.strip("|").split(" | ")] for line in lines[2:]]


def source_of(*parts):
    paths = [ROOT / "swcctl" / part for part in parts]
    return "".join(
        file.read_text() for path in paths for file in (path.rglob("*.py") if path.is_dir() else [path])
    )


def page_of(controller):
    return ROOT / "docs" / "controllers" / f"{controller.name}.md"


@each_controller
def test_the_table_of_reasons_is_the_controllers(controller):
    rows = table_under("Reasons", page_of(controller))
    its_reasons = import_module(f"swcctl.controllers.{controller.name}.reconcile").REASONS
    documented = {reason.strip("`"): set(healths.split(", ")) for reason, healths, *_ in rows}
    assert documented == {reason: set(healths) for reason, healths in its_reasons.items()}
    assert all(len(row) == 4 and all(row) for row in rows)


@each_controller
def test_every_field_is_documented(controller):
    text = page_of(controller).read_text()
    fields = [
        (part, name)
        for part in ("spec", "status")
        for name in getattr(controller.kind.shape(), part).__struct_encode_fields__
    ]
    assert [name for part, name in fields if not re.search(rf"`({part}\.)?{name}\b", text)] == []


def test_the_reasons_of_every_controller():
    rows = table_under("Reasons", ROOT / "docs" / "explaining.md")
    assert {reason.strip("`"): (health,) for reason, health, _ in rows} == reasons.REASONS


def test_the_reasons_that_an_operator_adds():
    stated = set(re.findall(r'Health\.(BLOCKED|FAILED),\s+"(\w+)"', source_of("sdk", "runtime/reasons.py")))
    page = (ROOT / "docs" / "explaining.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \| (blocked|failed) \|", page, re.MULTILINE)
    documented = {(health.upper(), reason) for reason, health in rows}
    assert {reason for _, reason in stated ^ documented} <= set(reasons.REASONS)


def test_each_mistake_of_an_operator_quotes_a_message():
    source = source_of("sdk", "runtime")
    quoted = [words.strip("`") for words, _ in table_under("Mistakes", ROOT / "docs" / "sdk.md")]
    assert [words for words in quoted if words not in source] == []


def test_every_setting_is_documented():
    groups = settings_groups(all_controllers())
    documented = {row[0].strip("`") for row in table_under("Keys", ROOT / "docs" / "settings.md")}
    assert documented == {name for group in groups for name in group.__struct_fields__}


def test_every_link_leads_somewhere_and_the_readme_to_every_page():
    linked = {
        page: {
            (page.parent / link).resolve() for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
        }
        for page in PAGES
    }
    assert [path for paths in linked.values() for path in paths if not path.exists()] == []
    assert set((ROOT / "docs").glob("*.md")) <= linked[ROOT / "README.md"]


def test_the_readme_shows_the_function_of_the_website_example():
    example = (ROOT / "examples" / "operators" / "website.py").read_text()
    assert example[example.index("@sdk.controller") :] in (ROOT / "README.md").read_text()


def test_every_link_to_a_section_finds_its_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    broken = [
        f"{page.name}: {file}#{anchor}"
        for page in PAGES
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)\)", page.read_text())
        if anchor not in anchors(page.parent / file if file else page)
    ]
    assert broken == []
