"""What the words of a phase, a reason or a condition's type say about health.

A name is split into its words, so `ErrImagePull`, `UPDATE_FAILED` and `Setting up primary` are all read.
"""

import re
from functools import lru_cache

from swcctl.model.verdicts import Health

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_COUNT_OF_NONE = re.compile(
    r"(?<![\w./])0 [a-z]+|\b(?:failed )?[a-z]+ ?[:=] ?(?:0|none)(?![\w.])", re.IGNORECASE
)
_IDENTIFIER = re.compile(r"""(?<= )(?:"[^" ]+"|'[^' ]+'|[a-z\d-]+(?:[./@][a-z\d-]+)+\b)""")
"""Matches the name of a host, a file or an object within a sentence."""
_LONGEST_NAME = 200


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_FAILURE = _set("""
    abort aborted backoff bad broken cannot conflict conflicted corrupt corrupted crash crashed crashing
    crashloop critical dead degraded denied err error errored errors evicted exceeded exception exhausted
    expired fail failed failing failure failures fatal faulted forbidden illegal impaired inaccessible
    incompatible infeasible invalid lost malformed misconfigured mismatch noncompliant offline recoverable red
    refused rejected revoked stalled stuck terminal timedout timeout unable unauthenticated unauthorized
    unhealthy unreachable unrecoverable unsuccessful unsupported violated violation violations
""")
_INCOMPATIBLE = _set("incompatible mismatch unsupported")
"""Words of failure that may also describe something that still works."""
_MENDED = re.compile(
    r"(?:conflict|error|failure|violation)s? (?:cleared|free|ignored|recovered|resolved)"
    r"|recover(?:ed|ing) from \w+"
    r"|(?:expired|failed) \w+s (?:cleaned|cleaned up|deleted|pruned|removed)"
    r"|(?:cleaning|cleaning up|deleting|pruning|removing) (?:expired|failed) \w+s"
)
_LACK = _set("blocked insufficient missing notfound unresolved unsatisfied unschedulable")
_PAUSE = _set(
    "disabled halted hibernated hibernation inactive pause paused sleeping stopped suspend suspended"
)
_WORK = _set("""
    applying awaiting bootstrapping building creating deleting deploying draining failingover importing
    initialising initializing inprogress installing issuing migrating pausing pending preparing processing
    progress progressing provisioning queued reconciling recovering resizing restarting restoring resuming
    retrying rolling scaling scheduling starting stopping syncing terminating updating upgrading wait waiting
""")
_EARLY = _set("init initial new requested scheduled started submitted")
_SUCCESS = _set("""
    accepted active admitted applied approved attached available bound complete completed compliant
    configured connected created deployed done enabled established exists finished green healthy installed
    issued latest live normal ok online operational passed passing programmed promoted provisioned reachable
    ready reconciled registered resolved running serving stable succeed succeeded success successful
    successfully synced synchronized updated uptodate valid validated verified
""")
_SHORTFALL = _set("disconnected incomplete notready outofsync partial partially unavailable unbound unready")
_UNUSED = _set("applicable configured disabled enabled idle needed requested required skipped unused")
_UNWANTED = _set("anonymous insecure plaintext public unencrypted")
_KEPT_OUT = _set("blocked denied forbidden refused rejected")
_POSITIVE_TYPES = _set("free protected supported tolerant tolerated upgradable upgradeable")
_NEGATIVE_TYPES = _set("drift drifted pressure")
_NEGATION = _set("no non not without")
_PHRASES = {
    "back off": "backoff",
    "timed out": "timedout",
    "not found": "notfound",
    "not exist": "notfound",
    "non compliant": "noncompliant",
    "not compliant": "noncompliant",
    "not healthy": "unhealthy",
    "not valid": "invalid",
    "not supported": "unsupported",
    "not allowed": "forbidden",
    "not permitted": "forbidden",
    "storage full": "exhausted",
    "disk full": "exhausted",
    "out of memory": "exhausted",
    "out of space": "exhausted",
    "up to date": "uptodate",
    "out of sync": "outofsync",
    "not used": "unused",
    "not in use": "unused",
    "scaled to zero": "stopped",
    # Nouns, which imply nothing about health
    **{
        name: name.replace(" ", "")
        for name in (
            *("dead letter", "error budget", "error page", "error pages", "fail over", "fail safe"),
            *("failure domain", "failure domains", "offline mode", "policy exception", "red hat"),
            *("critical addons", "error reporting", "error tracking", "failed over", "failing over"),
        )
    },
}
_PHRASE = re.compile(rf"\b({'|'.join(_PHRASES)})\b")
_COMPLAINT = re.compile(
    r"(?<!no )(?<!without )\b(failed|failure|error|invalid|unable to|cannot|can't|could not|couldn't|denied"
    r"|forbidden|unauthorized|refused|timed out)\b(?![- ]domain)",
    re.IGNORECASE,
)


def _without_remarks(said: str) -> str:
    return _COUNT_OF_NONE.sub("", _IDENTIFIER.sub("", said))


@lru_cache(maxsize=4096)
def words_of(name: str) -> tuple[str, ...]:
    spaced = " ".join(_WORD.findall(_without_remarks(name[:_LONGEST_NAME]))).lower()
    return tuple(_PHRASE.sub(lambda found: _PHRASES[found[0]], spaced).split())


def _has_word(name: str, vocabulary: frozenset[str]) -> bool:
    """Whether the name has a word of the vocabulary that is not negated, as it is in `NoErrors`."""
    words = words_of(name)
    return any(word in vocabulary and _NEGATION.isdisjoint(words[:at]) for at, word in enumerate(words))


def trouble_in(name: str) -> Health | None:
    """FAILED if the name has a word of failure, BLOCKED if it has a word for something
    missing, or else None.
    """
    if _has_word(name, _FAILURE) and not _MENDED.fullmatch(" ".join(words_of(name))):
        return Health.FAILED
    return Health.BLOCKED if _has_word(name, _LACK) else None


def is_mild(name: str) -> bool:
    """Whether the name reports nothing worse than something missing or incompatible."""
    return not _has_word(name, _FAILURE - _INCOMPATIBLE | {"blocked"})


def is_negative_type(type_: str) -> bool:
    """Whether the condition type has negative polarity (False is healthy) without a word of failure."""
    return last_word(type_) in _NEGATIVE_TYPES and _has_word(type_, _NEGATIVE_TYPES)


def last_word(name: str) -> str:
    return "".join(words_of(name)[-1:])


def is_reassuring(type_: str, reason: str) -> bool:
    """Whether a True condition is healthy although its type contains a word of failure."""
    *before, last = words_of(type_)
    if last in _POSITIVE_TYPES:
        return _has_word(type_, _POSITIVE_TYPES)
    if last in _KEPT_OUT and not _UNWANTED.isdisjoint(before):
        return not trouble_in(reason) or last_word(reason) == last
    # `SyncFailed` is a failure whatever its reason, which may be left from the last success.
    is_plain = last in _FAILURE and last not in _KEPT_OUT
    return not is_plain and (reason == "AsExpected" or last_word(reason).startswith(("succe", "enforced")))


def is_complaint(name: str) -> bool:
    """Whether a list with this name holds problems or unfinished work."""
    return bool(trouble_in(name)) or is_work(name) or last_word(name) in ("issues", "problems", "warnings")


def is_unused(reason: str) -> bool:
    """Whether it says that a feature is not in use, as `Disabled` and `NotConfigured` do."""
    return last_word(reason) in _UNUSED and not trouble_in(reason)


def is_pause(name: str) -> bool:
    return _has_word(name, _PAUSE)


def is_work(name: str) -> bool:
    return _has_word(name, _WORK)


def is_success(name: str) -> bool:
    return _has_word(name, _SUCCESS) and not is_shortfall(name) and not trouble_in(name)


def is_shortfall(name: str) -> bool:
    """Whether it says that a good state is not reached, as `NotReady` does, without saying why."""
    words = words_of(name)
    negated = not _SUCCESS.isdisjoint(words) and not _has_word(name, _SUCCESS)
    return negated or _has_word(name, _SHORTFALL)


def complains(message: str) -> bool:
    return _COMPLAINT.search(_COUNT_OF_NONE.sub("", message)) is not None


@lru_cache(maxsize=4096)
def health_of_phase(phase: str) -> Health | None:
    """The health that a phase implies, or None if its words are not recognized."""
    if trouble := trouble_in(phase):
        return trouble
    if last_word(phase) in ("disconnected", "unavailable"):
        return Health.FAILED
    if is_work(phase) or is_shortfall(phase):
        return Health.PROGRESSING
    if is_pause(phase):
        return Health.SUSPENDED
    if is_success(phase):
        return Health.READY
    words = words_of(phase)
    if not {"unknown", "warn", "warning", "yellow"}.isdisjoint(words):
        return Health.UNKNOWN
    # Any other verb in -ing names what is being done.
    doing = any(word.endswith("ing") for word in words) or _has_word(phase, _EARLY)
    return Health.PROGRESSING if doing else None


def as_reason(name: str) -> str:
    """`Setting up primary` as `SettingUpPrimary`. A name that is one word already keeps its letters."""
    if name.isalnum():
        return name[0].upper() + name[1:_LONGEST_NAME]
    said = _WORD.findall(_COUNT_OF_NONE.sub("", name[:_LONGEST_NAME]))
    return "".join(word.capitalize() for word in said[:6]) or "Unnamed"
