"""The reference graph as a tree, for Graphviz, for Mermaid, and as JSON."""

import re

from rich.text import Text

from swcctl.diagnose.findings import State
from swcctl.diagnose.graph import Branch, Edge, Graph, Node
from swcctl.diagnose.rules.verdict import NO_STATUS
from swcctl.model.keys import Key
from swcctl.model.objects import Json
from swcctl.model.verdicts import Health
from swcctl.render.explanation import relative_name
from swcctl.render.explanation_json import key_json, verdict_json
from swcctl.render.inert import inert
from swcctl.render.terminal import badge, text

_FILLS = {
    Health.FAILED: "#f8c9c4",
    Health.BLOCKED: "#fbe7b2",
    Health.UNKNOWN: "#e6dcf2",
    Health.PROGRESSING: "#cdeef2",
    Health.SUSPENDED: "#d3ddf7",
    Health.READY: "#cfebd0",
}
_DEEPEST_INDENT = 40
_AT_FAULT, _LEADS_ON = ("  ◀ at fault", "bold red"), ("  ◀ leads to the cause", "yellow")


def draw_tree(graph: Graph) -> Text:
    lines = [draw_branch(branch, reverse=graph.reverse) for branch in graph.branches()]
    lines += [
        text(("cycle: ", "bold red"), " → ".join(map(str, [*keys, keys[0]]))) for keys in graph.cycles()
    ]
    return Text("\n").join(lines or [text("There is nothing to draw.")])


def draw_branch(branch: Branch, *, reverse: bool) -> Text:
    """One line of the tree. The field comes last, since a narrow screen can best spare it."""
    node, edge, trail = branch.node, branch.edge, branch.trail[-_DEEPEST_INDENT:]
    if edge is None:
        return text((node.key.in_full, "bold"), _condition(branch))
    guides = "".join("   " if last else "│  " for last in trail[:-1]) + ("└─ " if trail[-1] else "├─ ")
    name = relative_name(node.key, edge.target if reverse else edge.source)
    is_blamed = edge.blamed and not reverse and (branch.repeat == "cycle" or not branch.points_back)
    state = _blame(branch, edge) if is_blamed else _condition(branch)
    return text((guides, "dim"), (name, "bold"), state, (f"  ({edge.via})" if edge.via else "", "cyan"))


def _blame(branch: Branch, edge: Edge) -> Text:
    """The marker on a blamed object.

    A ready one is shown with the reason, since its health would only confuse.
    """
    verdict, mark = branch.node.verdict, _LEADS_ON if branch.leads_on else _AT_FAULT
    if verdict and verdict.health is Health.READY:
        return text((f"  ◀ {edge.why}", "bold yellow") if edge.why else mark)
    return text(_condition(branch), mark)


def _condition(branch: Branch) -> Text:
    verdict = branch.node.verdict
    if branch.repeat:
        return text(("  ↺ cycle", "bold red") if branch.repeat == "cycle" else ("  shown above", "dim"))
    if verdict is None:
        absent = branch.node.state is not State.PRESENT
        return text((f"  ∅ {branch.node.state}" if absent else "", "bold red"))
    if verdict.reason == NO_STATUS:
        return text()
    warning = f"  warning: {verdict.warnings[0].message}" if verdict.warnings else ""
    return text("  ", badge(verdict.health), " ", verdict.reason, (warning, "yellow"))


def as_json(graph: Graph) -> Json:
    ids = _ids(graph)
    return {
        "nodes": [
            {"id": ids[key], **key_json(key), "state": node.state.value}
            | (verdict_json(node.verdict) if node.verdict else {})
            | ({"warnings": [each.message for each in node.verdict.warnings]} if node.verdict else {})
            for key, node in graph.nodes.items()
        ],
        "edges": [
            {"from": ids[edge.source], "to": ids[edge.target], "field": edge.via, "blamed": edge.blamed}
            for edge in graph.edges
        ],
        "roots": [ids[key] for key in graph.roots],
        "cycles": [[ids[key] for key in cycle] for cycle in graph.cycles()],
    }


def as_dot(graph: Graph) -> str:
    def quoted(*lines: str) -> str:
        # Graphviz reads entities and backslashes inside a label.
        escaped = (
            inert(line).replace("&", "&amp;").replace("\\", "\\\\").replace('"', '\\"') for line in lines
        )
        return '"' + "\\n".join(escaped) + '"'

    ids, lines = (
        _ids(graph),
        ["digraph references {", "  rankdir=LR;", '  node [shape=box, style="rounded,filled"];'],
    )
    for key, node in graph.nodes.items():
        look = f'fillcolor="{_FILLS[node.verdict.health]}"' if node.verdict else 'style="rounded,dashed"'
        lines.append(f"  {ids[key]} [label={quoted(key.in_full, _state(node))}, {look}];")
    for edge, label in _labelled_edges(graph):
        look = ", color=red, penwidth=2" if edge.blamed else ""
        lines.append(f"  {ids[edge.source]} -> {ids[edge.target]} [label={quoted(label)}{look}];")
    return "\n".join([*lines, "}"])


def as_mermaid(graph: Graph) -> str:
    def quoted(*lines: str) -> str:
        escaped = (re.sub(r"[^\w ./:=-]", lambda found: f"#{ord(found[0])};", inert(line)) for line in lines)
        return '"' + "<br>".join(escaped) + '"'

    ids, lines = _ids(graph), ["flowchart LR"]
    for key, node in graph.nodes.items():
        look = node.verdict.health if node.verdict else "absent"
        lines.append(f"  {ids[key]}[{quoted(key.in_full, _state(node))}]:::{look}")
    for edge, label in _labelled_edges(graph):
        lines.append(
            f"  {ids[edge.source]} {'==>' if edge.blamed else '-->'}|{quoted(label)}| {ids[edge.target]}"
        )
    lines += [f"  classDef {health} fill:{fill},color:#000" for health, fill in _FILLS.items()]
    return "\n".join([*lines, "  classDef absent stroke-dasharray:4"])


def _ids(graph: Graph) -> dict[Key, str]:
    return {key: f"n{number}" for number, key in enumerate(graph.nodes)}


def _labelled_edges(graph: Graph) -> list[tuple[Edge, str]]:
    closing = {branch.edge for branch in graph.branches() if branch.repeat == "cycle"}
    return [(edge, f"{edge.via} (cycle)" if edge in closing else edge.via) for edge in graph.edges]


def _state(node: Node) -> str:
    return f"{node.verdict.health}: {node.verdict.reason}" if node.verdict else node.state.value
