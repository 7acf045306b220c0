"""An explanation for programs. Keys may be added, and never renamed or removed."""

from swcctl.diagnose.events import Event
from swcctl.diagnose.explain import Explanation
from swcctl.diagnose.root_causes import Link, RootCause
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
        "reads": [_read(read, key) for read in diagnosis.reads],
        "rootCauses": [_root_cause(root) for root in explanation.root_causes],
        "warnings": [_root_cause(root) for root in explanation.warnings],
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


def _root_cause(root: RootCause) -> Json:
    return {
        **key_json(root.key),
        "message": root.message,
        "state": root.chain[-1].state.value,
        **_present(
            {
                "field": root.field,
                "says": root.says,
                "nearMiss": root.near_miss and key_json(root.near_miss.key),
            }
        ),
        "chain": [_link(link) for link in root.chain],
    }


def _event(event: Event) -> Json:
    said = {"type": event.type, "reason": event.reason, "message": event.message, "count": event.times}
    return {"time": format_time(event.at), "object": key_json(event.about), **said}


def _link(link: Link) -> Json:
    return (
        key_json(link.key)
        | _present({"field": link.via})
        | (verdict_json(link.verdict) if link.verdict else {})
    )


def _present(values: Json) -> Json:
    return {name: value for name, value in values.items() if value}
