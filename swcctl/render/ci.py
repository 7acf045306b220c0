"""The report of `reconcile-once` for CI systems: GitHub's annotations, and JUnit's XML."""

import os
import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from swcctl.diagnose.ci_gate import Gate
from swcctl.diagnose.explain import Problem
from swcctl.model.keys import Key
from swcctl.model.objects import Origin
from swcctl.model.verdicts import Health
from swcctl.render.inert import inert
from swcctl.render.outcome import details, summary, warnings_of
from swcctl.runtime.report import Report
from swcctl.session.command_lines import CommandLines
from swcctl.worlds.files.warnings import abridged

_NO_WORSE = "no worse than without the overlay"
_PLACED = re.compile(r"(.+?):([0-9]+): ")


def print_annotations(
    reports: Sequence[Report], problems: Sequence[Problem], gate: Gate, command_lines: CommandLines
) -> None:
    annotate_warnings(gate)
    for problem in problems:
        report, verdict = problem.report, problem.report.verdict
        title = f"{report.key.in_full} is {verdict.health}: {verdict.reason}"
        level = "error" if gate.fails(report) else "warning"
        title += f" ({_NO_WORSE})" if gate.excuses(report) else ""
        print(_annotation(level, title, _lines(problem, command_lines), report.before.origin))
    annotated = {problem.report.key for problem in problems}
    for report in reports:
        if report.verdict.warnings and report.key not in annotated:
            title = f"{report.key.in_full} is {report.verdict.health}, with a warning"
            lines = [inert(warning.message) for warning in report.verdict.warnings]
            print(_annotation("warning", title, lines, report.before.origin))
    print(summary(reports))


def annotate_warnings(gate: Gate) -> None:
    for level, warnings in (("error", gate.refused), ("warning", gate.warnings)):
        for warning in abridged(warnings):
            print(_annotation(level, "swcctl", [inert(str(warning))], warning.origin))


def annotate_error(message: str) -> None:
    """Print an error annotation, placed at the file and line that the message may begin with."""
    placed = _PLACED.match(message)
    print(_annotation("error", "swcctl", [inert(message)], placed and Origin(placed[1], int(placed[2]))))


def junit(
    reports: Sequence[Report],
    problems: Sequence[Problem],
    gate: Gate,
    unsettled: Sequence[Key],
    command_lines: CommandLines,
) -> str:
    suite = Element("testsuite", name="swcctl reconcile-once")
    by_key, late = {problem.report.key: problem for problem in problems}, set(unsettled)
    for report in reports:
        if report.key in late:
            continue
        case, verdict = _case(suite, report.key, report.before.origin), report.verdict
        said = inert(f"{verdict.health} {verdict.reason}: {verdict.message}")
        if gate.fails(report):
            failure = SubElement(case, "failure", type=inert(verdict.reason), message=said)
            failure.text = "\n".join(_lines(by_key[report.key], command_lines))
        elif report.error and report.error is not report.trace.error:
            SubElement(case, "error", message=inert(str(report.error)))
        elif gate.excuses(report):
            SubElement(case, "skipped", message=f"{_NO_WORSE}: {said}")
        elif verdict.health is Health.UNKNOWN:
            SubElement(case, "skipped", message=said)
        if verdict.warnings:
            SubElement(case, "system-err").text = "\n".join(map(inert, warnings_of(report)))
    for key in unsettled:
        SubElement(_case(suite, key, None), "error", message="it did not settle")
    for warning in abridged(gate.refused):
        case = SubElement(
            suite, "testcase", _place(warning.origin), classname="Manifests", name=inert(str(warning))
        )
        SubElement(case, "failure", type="Warning", message=inert(warning.message))
    if gate.warnings:
        lines = (f"warning: {inert(str(warning))}" for warning in abridged(gate.warnings))
        SubElement(suite, "system-err").text = "\n".join(lines)
    counted = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    counts = {name: str(len(suite.findall(path))) for name, path in counted.items()}
    suite.attrib |= counts
    root = Element("testsuites", counts)
    root.append(suite)
    indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(root, encoding="unicode") + "\n"


def _case(suite: Element, key: Key, origin: Origin | None) -> Element:
    return SubElement(suite, "testcase", _place(origin), classname=key.kind.name, name=inert(key.in_full))


def _place(origin: Origin | None) -> dict[str, str]:
    return {"file": inert(origin.path), "line": str(origin.line or 1)} if origin else {}


def _lines(problem: Problem, command_lines: CommandLines) -> list[str]:
    return [
        inert(words if label == "what" else f"{label}{':' * label.isalpha()} {words}")
        for label, words in details(problem, command_lines)
    ]


def _annotation(level: str, title: str, lines: list[str], origin: Origin | None) -> str:
    properties = {"title": title}
    if origin and not origin.path.startswith("<"):
        # GitHub finds a file by its path from the top of the checkout.
        path = os.path.relpath(origin.path, os.environ.get("GITHUB_WORKSPACE") or None)
        outside = path.startswith(os.pardir)
        properties = {"file": origin.path if outside else path, "line": str(origin.line or 1)} | properties
    listed = ",".join(
        f"{name}={inert(value).replace('%', '%25').replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
    )
    return f"::{level} {listed}::" + "%0A".join(line.replace("%", "%25") for line in lines)
