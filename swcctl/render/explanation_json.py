"""An explanation for programs. Keys may be added, and never renamed or removed."""

from swcctl.diagnose.events import Event
from swcctl.diagnose.explain import Explanation
from swcctl.diagnose.root_causes import Hop, RootCause
from swcctl.diagnose.status_diff import child_differences
from swcctl.model.keys import Key
from swcctl.model.objects import Json
from swcctl.model.times import format_time
from swcctl.model.verdicts import Verdict
from swcctl.runtime.reads import Read
from swcctl.runtime.store import Query
from swcctl.session.command_lines import CommandLines


def explanation_json(explanation: Explanation, command_lines: CommandLines) -> Json:
    diagnosis = explanation.diagnosis
    key = diagnosis.object.key
    steps = [command_lines.step(advice) for advice in explanation.advice]
    optional = {
        "since": explanation.since and format_time(explanation.since),
        "stored": diagnosis.stored and verdict_json(diagnosis.stored),
        "rule": explanation.decided_by,
        "owners": [key_json(each.key) for each in explanation.owners],
        "deployedBy": explanation.deployed_by,
        "managedBy": diagnosis.managed_by,
        "fromHere": diagnosis.second and verdict_json(diagnosis.second),
    }
    return {
        "object": key_json(key),
        **verdict_json(diagnosis.verdict),
        **_present(optional),
        "status": diagnosis.status,
        "changed": bool(explanation.differences),
        "differences": [change._asdict() for change in explanation.differences],
        "children": [
            key_json(each.key)
            | {"action": each.action, "differences": [one._asdict() for one in child_differences(each)]}
            for each in diagnosis.children
        ],
        "reads": [_read(read, key) for read in diagnosis.reads],
        "rootCauses": [root_cause_json(root) for root in explanation.root_causes],
        "warnings": [root_cause_json(root) for root in explanation.warnings],
        "next": [step.command or step.text for step in steps],
        "steps": [_present(step._asdict()) for step in steps],
        "notes": diagnosis.notes,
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


def root_cause_json(root: RootCause) -> Json:
    return {
        **key_json(root.key),
        "health": root.health.value,
        "reason": root.reason,
        "message": root.message + (f". Latest warning: {news}" if (news := root.news) else ""),
        "count": 1 + len(root.alike),
        "state": root.chain[-1].state.value,
        **_present(
            {
                "field": root.field,
                "says": root.says,
                "event": root.event and _event(root.event),
                "nearMiss": root.near_miss and key_json(root.near_miss.key),
            }
        ),
        "chain": [_hop(hop) for hop in root.chain],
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
