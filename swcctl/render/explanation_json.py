"""An explanation for programs. Keys may be added, and never renamed or removed."""

from collections.abc import Iterable

from swcctl.diagnose.evidence.events import Event
from swcctl.diagnose.explain import Explanation
from swcctl.diagnose.findings import Change, Hop
from swcctl.diagnose.listing import Unread
from swcctl.diagnose.roots import RootCause
from swcctl.diagnose.status_diff import child_differences
from swcctl.model.keys import Key
from swcctl.model.masking import masked_tree
from swcctl.model.objects import Json
from swcctl.model.times import format_time
from swcctl.model.verdicts import Advice, Verdict
from swcctl.runtime.reads import Read
from swcctl.runtime.store import Query
from swcctl.session.command_lines import CommandLines


def explanation_json(explanation: Explanation, command_lines: CommandLines) -> Json:
    key, reconciled = explanation.obj.key, explanation.reconciled
    foreign, handled = explanation.foreign, reconciled or explanation.foreign
    optional = {
        "controller": foreign
        and {
            "name": foreign.controller.name,
            **verdict_json(foreign.verdict),
            "reads": [_read(read, key) for read in foreign.reads],
        },
        "outside": handled and list(handled.calls),
        "gauges": handled
        and [{"name": g.name, "labels": g.labels, "value": g.value} for g in handled.gauges],
        "since": explanation.since and format_time(explanation.since),
        "stored": reconciled and reconciled.stored and verdict_json(reconciled.stored),
        "rule": explanation.decided_by,
        "owners": [key_json(each.key) for each in explanation.owners],
        "deployedBy": explanation.deployed_by,
        "managedBy": reconciled and reconciled.managed_by,
        "fromHere": reconciled and reconciled.second and verdict_json(reconciled.second),
    }
    return {
        "object": key_json(key),
        **verdict_json(explanation.verdict),
        **_present(optional),
        "status": explanation.status if reconciled else masked_tree(explanation.status),
        "changed": bool(explanation.differences),
        "differences": [change._asdict() for change in explanation.differences],
        "children": [
            key_json(each.key)
            | {"action": each.action, "differences": [one._asdict() for one in child_differences(each)]}
            for each in explanation.children
        ],
        "reads": [_read(read, key) for read in explanation.reads],
        "rootCauses": [root_cause_json(root, command_lines) for root in explanation.root_causes],
        "warnings": [root_cause_json(root, command_lines) for root in explanation.warnings],
        **_steps(explanation.advice, command_lines),
        "notes": explanation.notes,
        "unread": list(map(unread_json, explanation.unread)),
        "events": [_event(event) for event in explanation.events],
    }


def key_json(key: Key) -> Json:
    named = {"apiVersion": key.kind.api_version, "kind": key.kind.name, "name": key.name}
    return named | {"workspace": key.workspace} | _present({"namespace": key.namespace})


def verdict_json(verdict: Verdict) -> Json:
    return {"health": verdict.health.value, "reason": verdict.reason, "message": verdict.message}


def _read(read: Read, own: Key) -> Json:
    topic = read.topic
    if isinstance(topic, Key):
        what = key_json(topic)
    elif isinstance(topic, Query):
        what = key_json(Key(topic.kind, "*", topic.workspace or "*", topic.namespace or ""))
        what |= _present({"selector": topic.filter}) | {"items": [obj.key.name for obj in read.objects]}
    else:
        what = {"kind": topic.observes.noun, "name": topic.name, "workspace": own.workspace}
    return what | {"result": read.result.value} | _present({"field": read.via, "detail": read.detail})


def root_cause_json(root: RootCause, command_lines: CommandLines) -> Json:
    finding = root.finding
    return {
        **key_json(root.key),
        "health": root.health.value,
        "reason": root.reason,
        "code": finding.code,
        "certainty": finding.certainty,
        "message": finding.message,
        "count": 1 + len(root.similar),
        "state": root.chain[-1].state.value,
        **_present(
            {
                "since": finding.since and format_time(finding.since),
                "change": finding.change and _change(finding.change),
                "container": finding.container,
                "field": finding.field,
                "says": root.own_message,
                "event": root.event and _event(root.event),
                "nearMiss": root.near_miss and key_json(root.near_miss.key),
            }
        ),
        "evidence": [
            {"source": each.source, "object": key_json(each.about), "text": each.text}
            for each in finding.evidence
        ],
        "chain": [_hop(hop) for hop in root.chain],
        **_steps(finding.steps, command_lines),
    }


def _steps(advice: Iterable[Advice], command_lines: CommandLines) -> Json:
    steps = list(map(command_lines.step, advice))
    return {
        "next": [step.command or step.text for step in steps],
        "steps": [_present(step._asdict()) for step in steps],
    }


def unread_json(unread: Unread) -> Json:
    said = {
        "kind": unread.kind,
        "apiVersion": unread.api_version,
        "result": unread.result,
        "message": unread.message,
    }
    return said | _present({"readIn": unread.read_in})


def _change(change: Change) -> Json:
    suggested = {} if change.suggested is None else {"suggested": change.suggested}
    made_by = {"madeBy": key_json(change.made_by)} if change.made_by else {}
    return {
        "object": key_json(change.key),
        "field": change.field,
        "value": change.value,
        **suggested,
        **made_by,
    }


def _event(event: Event) -> Json:
    said = {"type": event.type, "reason": event.reason, "message": event.message, "count": event.times}
    return {"time": format_time(event.at), "object": key_json(event.about), **said}


def _hop(hop: Hop) -> Json:
    return (
        key_json(hop.key) | _present({"field": hop.via}) | (verdict_json(hop.verdict) if hop.verdict else {})
    )


def _present(values: Json) -> Json:
    return {name: value for name, value in values.items() if value}
