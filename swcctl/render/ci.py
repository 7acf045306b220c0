"""The report of `reconcile-once` for CI systems: GitHub's annotations, and JUnit's XML."""

import os
import re
from collections.abc import Collection, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from controllers.explain.problems import Problem
from controllers.model.health import Health
from controllers.model.keys import Key
from controllers.model.objects import Origin
from controllers.runtime.report import Report
from swcctl.render.inert import inert
from swcctl.render.outcome import details, summary
from swcctl.spelling import Spelling

_PLACED = re.compile(r"(.+?):([0-9]+): ")


def print_annotations(
    reports: Sequence[Report], problems: Sequence[Problem], failing: Collection[Health], spelling: Spelling
) -> None:
    for problem in problems:
        report, verdict = problem.report, problem.report.verdict
        title = f"{report.key.in_full} is {verdict.health}: {verdict.reason}"
        level = "error" if verdict.health in failing else "warning"
        print(_annotation(level, title, _lines(problem, spelling), report.before.origin))
    print(summary(reports))


def annotate_error(message: str) -> None:
    """For a message that may begin with a file and line."""
    placed = _PLACED.match(message)
    print(_annotation("error", "swcctl", [inert(message)], placed and Origin(placed[1], int(placed[2]))))


def junit(
    reports: Sequence[Report],
    problems: Sequence[Problem],
    failing: Collection[Health],
    unsettled: Sequence[Key],
    spelling: Spelling,
) -> str:
    suite = Element("testsuite", name="swcctl reconcile-once")
    by_key, late = {problem.report.key: problem for problem in problems}, set(unsettled)
    for report in reports:
        if report.key in late:
            continue
        case, verdict = _case(suite, report.key, report.before.origin), report.verdict
        said = inert(f"{verdict.health} {verdict.reason}: {verdict.message}")
        if verdict.health in failing:
            failure = SubElement(case, "failure", type=inert(verdict.reason), message=said)
            failure.text = "\n".join(_lines(by_key[report.key], spelling))
        elif report.error and report.error is not report.trace.error:
            SubElement(case, "error", message=inert(str(report.error)))
        elif verdict.health is Health.UNKNOWN:
            SubElement(case, "skipped", message=said)
    for key in unsettled:
        SubElement(_case(suite, key, None), "error", message="it did not settle")
    counted = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    counts = {name: str(len(suite.findall(path))) for name, path in counted.items()}
    suite.attrib |= counts
    root = Element("testsuites", counts)
    root.append(suite)
    indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(root, encoding="unicode") + "\n"


def _case(suite: Element, key: Key, origin: Origin | None) -> Element:
    place = {"file": inert(origin.path), "line": str(origin.line)} if origin else {}
    return SubElement(suite, "testcase", place, classname=key.kind.name, name=inert(key.in_full))


def _lines(problem: Problem, spelling: Spelling) -> list[str]:
    return [
        inert(words if label == "what" else f"{label}{':' * label.isalpha()} {words}")
        for label, words in details(problem, spelling)
    ]


def _annotation(level: str, title: str, lines: list[str], origin: Origin | None) -> str:
    properties = {"title": title}
    if origin and not origin.path.startswith("<"):
        # GitHub finds a file by its path from the top of the checkout.
        path = os.path.relpath(origin.path, os.environ.get("GITHUB_WORKSPACE") or None)
        outside = path.startswith(os.pardir)
        properties = {"file": origin.path if outside else path, "line": str(origin.line)} | properties
    listed = ",".join(
        f"{name}={inert(value).replace('%', '%25').replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
    )
    return f"::{level} {listed}::" + "%0A".join(line.replace("%", "%25") for line in lines)
