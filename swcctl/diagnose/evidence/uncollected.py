"""A reconciler takes whatever it does not find for absent, though a dump may only have left it out."""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace

from swcctl.diagnose.evidence.gaps import reports_absence
from swcctl.diagnose.evidence.reader import Reader
from swcctl.diagnose.health import was_dumped
from swcctl.model.keys import Key
from swcctl.model.objects import Object
from swcctl.model.verdicts import Verdict
from swcctl.runtime.reads import Read, Result, Subject
from swcctl.runtime.store import Query


def gaps_among(reader: Reader, obj: Object, reads: Sequence[Read], verdict: Verdict) -> list[Key | Query]:
    """What the reconcile that gave this verdict did not find, and the dump cannot vouch for."""
    if not was_dumped(reader.engine, obj):
        return []
    missing = (each.topic for each in reads if each.result is Result.MISSING)
    return [
        topic
        for topic in dict.fromkeys(missing)
        if not isinstance(topic, Subject)
        and not (isinstance(topic, Key) and _is_vouched_for(topic, obj, verdict))
        and not reader.knows(topic.kind, Key(topic.kind, "", obj.key.workspace, topic.namespace or ""))
    ]


def without_guesses(stored: Verdict, obj: Object, gaps: Collection[Key | Query]) -> Verdict:
    """The verdict without the causes that rest on gaps in the dump.

    If a whole list is missing, only causes that the stored status gives are kept.
    """
    said, lacks_a_list = _status_text(obj), any(isinstance(each, Query) for each in gaps)
    guesses = [
        each
        for each in stored.causes
        if each.key in gaps
        or (lacks_a_list and each.key != obj.key and not _is_vouched_for(each.key, obj, stored))
    ]
    is_a_guess = stored.message not in said and any(each.message == stored.message for each in guesses)
    return replace(
        stored,
        message=f"its status says {stored.reason}" if is_a_guess else stored.message,
        causes=tuple(each for each in stored.causes if each not in guesses),
    )


def _is_vouched_for(key: Key, obj: Object, verdict: Verdict) -> bool:
    """Whether the stored status itself blames that object as the verdict does."""
    said = _status_text(obj)
    gives_the_reason = verdict.reason.endswith(("Missing", "NotFound")) and f'"{verdict.reason}"' in said
    blames = (each for each in verdict.causes if each.key == key)
    return reports_absence(said, key) or any(gives_the_reason or each.message in said for each in blames)


def _status_text(obj: Object) -> str:
    return json.dumps(obj.status(), ensure_ascii=False).replace('\\"', '"')
